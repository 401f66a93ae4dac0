//! Reaching the server, and what is said when that fails.

use std::fs;
use std::sync::mpsc;

use kubefit_testkit::{Port, Prometheus};

use crate::history::{plain, read};
use crate::run::{answer, error, size, size_from};
use kubefit_testkit::mock::{forward, serve};

const VARIABLE: &str = "KUBEFIT_PROMETHEUS_TOKEN";

#[test]
fn a_private_authority_is_trusted_only_when_it_is_given() {
    let server = Prometheus::start_with_tls(&plain());
    let mut command = size_from(&server.url(), 60);
    error(&mut command, "--prometheus-ca-file");
    let advice = answer(command.arg("--prometheus-ca-file").arg(server.ca_file()));
    assert!(advice.to_string().contains("web"));
    fs::write(server.ca_file(), "not a certificate").unwrap();
    error(&mut command, "no PEM certificate");
}

#[test]
fn a_self_signed_certificate_is_trusted_exactly_and_while_it_is_valid() {
    // As `openssl req -x509` makes it: an authority's, without the names of hosts.
    let mut params = rcgen::CertificateParams::default();
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let trusting = |server: &Prometheus, trusted: &Prometheus| {
        let mut command = size_from(&server.url(), 60);
        command.arg("--prometheus-ca-file").arg(trusted.ca_file());
        command
    };
    let [server, namesake] =
        [(); 2].map(|()| Prometheus::start_with_certificate(&plain(), &params));
    assert!(answer(&mut trusting(&server, &server)).to_string().contains("web"));
    error(&mut trusting(&namesake, &server), "invalid peer certificate");
    params.not_after = rcgen::date_time_ymd(2020, 1, 1);
    let expired = Prometheus::start_with_certificate(&plain(), &params);
    error(&mut trusting(&expired, &expired), "expired");
}

#[test]
fn a_tenant_header_is_sent_and_never_printed() {
    let server = Prometheus::start(&plain(), &[]);
    let behind = server.url();
    let expected = answer(&mut size_from(&behind, 60));
    let url = serve(move |request| {
        match request.headers.iter().find_map(|it| it.strip_prefix("x-scope-orgid: ")) {
            Some("a=b") => forward(&behind, request),
            Some(other) => ("400 -".into(), format!(r#"{{"error": "no tenant {other}"}}"#)),
            None => ("401 -".into(), "no org id\n".into()),
        }
    });
    let with = |header: &str| {
        let mut command = size_from(&url, 60);
        command.args(["--prometheus-header", "X-Other=1", "--prometheus-header", header]);
        command
    };
    error(&mut size_from(&url, 60), "--prometheus-header X-Scope-OrgID=");
    assert_eq!(answer(&mut with("X-Scope-OrgID=a=b")), expected);
    assert_eq!(answer(&mut with("X-Scope-OrgID: a=b")), expected);
    error(&mut with("X-Scope-OrgID=barley"), "no tenant ***");
    assert!(!error(&mut with("barley"), "name and its value").contains("barley"));
}

#[test]
fn only_missing_data_makes_usage_partial() {
    let server = Prometheus::start(&plain(), &[]);
    for (field, is_partial, words) in [
        (r#""isPartial": true"#, true, "isPartial"),
        (r#""warnings": ["a store is down"]"#, true, "a store is down"),
        (r#""isPartial": false, "warnings": ["PromQL info: no counter"]"#, false, "no counter"),
    ] {
        let behind = server.url();
        let url = serve(move |request| {
            let (status, body) = forward(&behind, request);
            (status, body.replacen('{', &format!("{{{field},"), 1))
        });
        let usage = read(&url, 60).unwrap();
        assert_eq!(usage.is_partial, is_partial, "{field}");
        assert!(usage.notes[0].contains(words), "{:?}", usage.notes);
    }
}

#[test]
fn a_path_prefix_is_kept() {
    let server = Prometheus::start(&plain(), &["--web.route-prefix=/metrics/main"]);
    let advice = answer(&mut size_from(&format!("{}/metrics/main/", server.url()), 60));
    assert!(advice.to_string().contains("web"));
    error(&mut size_from(&server.url(), 60), "with any path prefix");
    error(&mut size_from(&server.url().replace("http:", "https:"), 60), "try http://");
}

#[test]
fn credentials_are_sent_and_never_printed() {
    let server = Prometheus::start(&plain(), &[]);
    let behind = server.url();
    let expected = answer(&mut size_from(&behind, 60));
    let url = serve(move |request| match request.authorization.as_deref() {
        // The second is `me:a@b+c`.
        Some("Bearer sesame" | "Basic bWU6YUBiK2M=") => forward(&behind, request),
        other => ("401 -".into(), format!(r#"{{"error": "{}"}}"#, other.unwrap_or_default())),
    });
    error(&mut size_from(&url, 60), "401 Unauthorized");
    assert_eq!(answer(size_from(&url, 60).env(VARIABLE, "sesame\n")), expected);
    assert!(!error(size_from(&url, 60).env(VARIABLE, "barley"), "401").contains("barley"));

    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "\u{feff}sesame\r\n").unwrap();
    let mut command = size_from(&url, 60);
    command.env(VARIABLE, "barley").arg("--prometheus-token-file").arg(file.path());
    assert_eq!(answer(&mut command), expected);

    let as_user = |user: &str| size_from(&url.replace("://", &format!("://{user}@")), 60);
    assert_eq!(answer(&mut as_user("me:a%40b+c")), expected);
    assert!(!error(&mut as_user("me:barley"), "401").contains("barley"));
}

#[test]
fn a_redirect_is_not_followed() {
    let (sender, visits) = mpsc::channel();
    let elsewhere = serve(move |_| {
        sender.send(()).unwrap();
        ("200 OK".into(), String::new())
    });
    let url = serve(move |_| (format!("302 Found\r\nLocation: {elsewhere}"), String::new()));
    error(size_from(&url, 60).env(VARIABLE, "sesame"), "redirects are not followed");
    assert!(visits.try_recv().is_err());
}

#[test]
fn passing_faults_are_retried_and_warnings_become_notes() {
    let server = Prometheus::start(&plain(), &[]);
    let (behind, mut count) = (server.url(), 0);
    let mut expected = answer(&mut size_from(&behind, 60));
    let url = serve(move |request| {
        count += 1;
        let (status, body) = forward(&behind, request);
        match count {
            2 => ("502 Bad Gateway".into(), String::new()),
            4 => ("200 OK\r\nContent-Length: 99999".into(), body),
            _ => (status, body.replacen('{', r#"{"warnings": ["PromQL info: odd"],"#, 1)),
        }
    });
    let mut advice = answer(&mut size_from(&url, 60));
    assert_eq!(advice["notes"].take().to_string().matches("PromQL info: odd").count(), 1);
    expected["notes"].take();
    assert_eq!(advice, expected);
}

#[test]
fn what_is_not_a_prometheus_is_named() {
    let page = serve(|_| ("200 OK".into(), "<html>Sign in</html>".into()));
    error(&mut size_from(&page, 60), "does not answer as Prometheus does");
    let closed = Port::reserve();
    error(&mut size_from(&closed.url("http"), 60), "Connection refused");
    error(&mut size_from(page.trim_start_matches("http://"), 60), "http:// or https://");
    error(size().args(["--prometheus", &page, "--since=soon"]), "write a length");
    error(size().args(["--prometheus", &page, "--since=2999-01-01"]), "is empty");
}
