//! What is wrong with the input, and where.

use std::{fmt, io};

use kubefit_model::printable;

/// In characters, for each part of a message: it may quote a value of any length.
const LONGEST: usize = 1000;

/// A line and a column, both counted from one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub line: usize,
    pub column: usize,
}

impl Place {
    pub const START: Self = Self { line: 1, column: 1 };

    /// Where `text` ends, if it starts here.
    pub fn after(self, text: &[u8]) -> Self {
        let letters = |line: &[u8]| line.iter().filter(|&&byte| byte & 0xC0 != 0x80).count();
        let width = |line: &[u8]| if line.is_ascii() { line.len() } else { letters(line) };
        match memchr::memrchr(b'\n', text) {
            None => Self { line: self.line, column: self.column + width(text) },
            Some(last) => Self {
                line: self.line + memchr::memchr_iter(b'\n', text).count(),
                column: 1 + width(&text[last + 1..]),
            },
        }
    }
}

/// Bad input. It is shown as the cause, then the place, then what to do.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug, Default)]
struct Details {
    cause: String,
    file: Option<String>,
    place: Option<Place>,
    context: Option<String>,
    help: Option<String>,
    unreadable: bool,
}

impl Error {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self(Box::new(Details { cause: cause.into(), ..Details::default() }))
    }

    pub(crate) fn template() -> Self {
        Self::new("this is a template with holes in it; render it first")
            .help("give the output of `helm template`, `envsubst` or whichever tool fills them")
    }

    pub(crate) fn cut_short(what: &str) -> Self {
        Self::new(format!("{what}: the file is cut short"))
            .help("it was truncated while being written or copied; fetch it again")
    }

    pub(crate) fn empty() -> Self {
        Self::new("the file is empty").help("check that the command that wrote it succeeded")
    }

    pub(crate) fn loose_link() -> Self {
        Self::new("this is a link to a file that the archive lacks, or that is not read")
            .help("pack the files themselves, with `tar --dereference --hard-dereference`")
    }

    pub(crate) fn packed(format: &str) -> Self {
        Self::new(format!("{format} archives are not read"))
            .help("unpack it and give the folder, or use tar, gzip or zstd")
    }

    pub(crate) fn at(mut self, place: Place) -> Self {
        self.0.place = Some(place);
        self
    }

    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    pub(crate) fn context(mut self, context: Option<String>) -> Self {
        self.0.context = context;
        self
    }

    /// The innermost name stays: that of a file inside an archive.
    pub(crate) fn in_file(mut self, file: &str) -> Self {
        self.0.file.get_or_insert_with(|| file.to_owned());
        self
    }

    /// The bytes could not be had, so nothing is known of what they hold.
    pub(crate) fn is_unreadable(&self) -> bool {
        self.0.unreadable
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let mut error = error.downcast::<Self>().unwrap_or_else(|error| match error.kind() {
            io::ErrorKind::NotFound => Self::new("no such file or folder"),
            io::ErrorKind::PermissionDenied => Self::new("permission to read it is denied"),
            io::ErrorKind::UnexpectedEof => Self::cut_short("the archive ends too soon"),
            _ if error.raw_os_error().is_some() => Self::new(format!("cannot read it: {error}")),
            _ => Self::new(format!("the archive is damaged: {error}")),
        });
        error.0.unreadable = true;
        error
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { cause, file, place, context, help, .. } = &*self.0;
        write!(f, "{:.LONGEST$}", printable(cause))?;
        if let Some(file) = file {
            write!(f, "\n  --> {:.LONGEST$}", printable(file))?;
            if let Some(Place { line, column }) = place {
                write!(f, ":{line}:{column}")?;
            }
            if let Some(context) = context {
                write!(f, " ({:.LONGEST$})", printable(context))?;
            }
        }
        match help {
            Some(help) => write!(f, "\n  help: {:.LONGEST$}", printable(help)),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}
