//! A bearer token in a file that is replaced from time to time, as a pod's is.

use std::fs;
use std::path::PathBuf;

use http::HeaderValue;
use tower::BoxError;

pub(super) struct TokenFile {
    path: PathBuf,
    header: HeaderValue,
}

impl TokenFile {
    pub fn open(path: PathBuf) -> Result<Self, BoxError> {
        let mut it = Self { path, header: HeaderValue::from_static("") };
        let unusable = |error| format!("cannot use the token in {}: {error}", it.path.display());
        it.header = it.read().map_err(unusable)?;
        Ok(it)
    }

    /// While the file is absent or empty, as it may be in mid-change, the last token stands.
    pub fn header(&mut self) -> HeaderValue {
        if let Ok(header) = self.read() {
            self.header = header;
        }
        self.header.clone()
    }

    fn read(&self) -> Result<HeaderValue, BoxError> {
        match fs::read_to_string(&self.path)?.trim_start_matches('\u{feff}').trim() {
            "" => Err("the file is empty".into()),
            token => Ok(format!("Bearer {token}").try_into()?),
        }
    }
}
