//! A real headless browser, and the document that it makes of a page.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::debian::unpack_with_libraries;
use crate::programs::{cache_folder, install_once, search_path};

const SHELL: &str = "chromium-headless-shell";
const NAMES: [&str; 4] = [SHELL, "chromium", "chromium-browser", "google-chrome"];
const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];

/// As the browser writes it out, where `<` opens a real element and nothing else.
pub struct Dom(String);

impl Dom {
    /// The document once the file has loaded, and any script in it has run.
    pub fn of(page: &Path) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut browser = find_or_install(profile.path()).unwrap_or_else(|cause| {
            panic!(
                "no browser was found, and installing one failed: {cause}\n  \
                 help: put chromium or google-chrome on PATH"
            )
        });
        // Chromium's sandbox refuses root, who then owns the folder that was just made.
        if profile.path().metadata().unwrap().uid() == 0 {
            browser.arg("--no-sandbox");
        }
        browser.args(FLAGS).arg(format!("--user-data-dir={}", profile.path().display()));
        let output = browser.arg("--dump-dom").arg(page).output().expect("the browser starts");
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !output.stdout.is_empty(), "the browser failed: {said}");
        Self(String::from_utf8(output.stdout).unwrap())
    }

    /// For each element that has this name, the text up to its first child.
    pub fn texts(&self, name: &str) -> Vec<String> {
        let tags = self.0.split('<').filter_map(|piece| piece.split_once('>'));
        tags.filter(|(tag, _)| tag.split(' ').next() == Some(name))
            .map(|(_, text)| text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))
            .collect()
    }
}

fn find_or_install(scratch: &Path) -> Result<Command, String> {
    let candidates = search_path().into_iter().flat_map(|folder| NAMES.map(|it| folder.join(it)));
    if let Some(browser) = candidates.into_iter().find(|path| runs(&mut Command::new(path))) {
        return Ok(Command::new(browser));
    }
    let root = cache_folder()?.join("chromium");
    let installed = install_once(&root, |root| {
        eprintln!("installing Chromium for the tests");
        unpack_with_libraries(&[SHELL, "fonts-dejavu-core"], root)
    });
    installed.map_err(|error| error.to_string())?;

    let fonts = scratch.join("fonts.conf");
    let folders = format!(
        "<fontconfig><dir>{}/usr/share/fonts</dir><cachedir>{}</cachedir></fontconfig>",
        root.display(),
        scratch.display()
    );
    fs::write(&fonts, folders).map_err(|error| error.to_string())?;
    let system = format!("lib/{}-linux-gnu", env::consts::ARCH);
    let own = root.join("usr/lib/chromium");
    let shared = root.join("usr").join(&system);
    let libraries: [PathBuf; 4] =
        [own.clone(), shared.join("pulseaudio"), shared, root.join(system)];
    let mut browser = Command::new(own.join(SHELL));
    browser.env("LD_LIBRARY_PATH", env::join_paths(libraries).map_err(|it| it.to_string())?);
    browser.env("FONTCONFIG_FILE", fonts);
    Ok(browser)
}

fn runs(browser: &mut Command) -> bool {
    browser.arg("--version").output().is_ok_and(|output| output.status.success())
}
