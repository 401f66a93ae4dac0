use std::fs;
use std::path::PathBuf;

use kubefit_testkit::Port;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair,
};
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts};

use super::*;

/// A scheduler with kube-scheduler's rights, and a client that trusts only `certificate`.
struct Served {
    scheduler: Process,
    port: Port,
    certificate: PathBuf,
}

#[derive(Clone, Copy)]
enum As<'a> {
    Nobody,
    Token(&'a str),
    Holder(&'a ClientCert),
}

impl Served {
    fn start(plane: &ControlPlane, flags: &[&str]) -> Self {
        let (port, folder) = (Port::reserve(), plane.new_file("certificates", "d"));
        let settings = json!({"clientConnection": {"kubeconfig": plane.scheduler_kubeconfig()}});
        let (number, folder_flag) = (port.number.to_string(), flag("cert-dir", &folder));
        let own = ["--bind-address=127.0.0.1", "--secure-port", &number, &folder_flag];
        let mut scheduler = plane.kubefit(KUBEFIT, settings, &[&own, flags].concat());
        scheduler.wait_for_log("serving on");
        Self { scheduler, port, certificate: folder.join("kube-scheduler.crt") }
    }

    fn try_get(&self, path: &str, who: As) -> Result<(u16, String), ureq::Error> {
        let root = Certificate::from_pem(&fs::read(&self.certificate).unwrap())?;
        let tls = kubefit_testkit::tls()
            .root_certs(RootCerts::new_with_certs(&[root]))
            .client_cert(if let As::Holder(it) = who { Some(it.clone()) } else { None });
        let config = ureq::config::Config::builder().proxy(None).http_status_as_error(false);
        let agent = config.tls_config(tls.build()).build().new_agent();
        let mut request = agent.get(self.port.url("https") + path);
        if let As::Token(token) = who {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let reply = request.call()?;
        Ok((reply.status().as_u16(), reply.into_body().read_to_string()?))
    }

    fn get(&self, path: &str, who: As) -> (u16, String) {
        self.try_get(path, who).unwrap()
    }
}

fn may_read_metrics() -> Value {
    json!([{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}])
}

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn certify(authority: &CertifiedIssuer<KeyPair>, user: &str, group: &str) -> ClientCert {
    let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::OrganizationName, group);
    params.distinguished_name.push(DnType::CommonName, user);
    let pem = params.signed_by(&key, authority).unwrap().pem();
    let key = PrivateKey::from_pem(key.serialize_pem().as_bytes()).unwrap();
    ClientCert::new_with_certs(&[Certificate::from_pem(pem.as_bytes()).unwrap()], key)
}

#[test]
fn probes_are_open_and_metrics_need_the_right() {
    let plane = cluster();
    let monitor = plane.user_with_rules("monitor", may_read_metrics());
    let stranger = plane.user("stranger", &[]);
    let mut it = Served::start(&plane, &["--leader-elect"]);
    it.scheduler.wait_for_log("scheduling");
    for path in ["/healthz", "/livez", "/readyz"] {
        assert_eq!(it.get(path, As::Nobody), (200, "ok".into()));
    }
    assert_eq!(it.get("/metrics", As::Nobody).0, 403);
    assert_eq!(it.get("/metrics", As::Token("wrong")).0, 401);
    let (status, body) = it.get("/metrics", As::Token(&stranger.token));
    assert!(status == 403 && body.contains(&stranger.name), "{status} {body}");

    assert_schedules(&plane, "web");
    plane.create(&pod("huge").request("cpu", "100"));
    for line in [
        r#"scheduler_schedule_attempts_total{profile="default-scheduler",result="scheduled"} 1"#,
        r#"scheduler_schedule_attempts_total{profile="default-scheduler",result="unschedulable"} 1"#,
        r#"scheduler_pending_pods{queue="unschedulable"} 1"#,
        r#"scheduler_pending_pods{queue="active"} 0"#,
        r#"scheduler_pod_scheduling_attempts_bucket{le="1"} 1"#,
        r#"leader_election_master_status{name="kube-scheduler"} 1"#,
    ] {
        let scrape = || it.get("/metrics", As::Token(&monitor.token)).1;
        wait_until(line, || scrape().lines().any(|have| have == line));
    }
}

#[test]
fn each_series_is_one_that_kube_scheduler_has() {
    let (plane, port) = (cluster(), Port::reserve());
    let open = "--authorization-always-allow-paths=/metr*";
    let scrape_after_work = |it: &Served, round: &str| {
        assert_schedules(&plane, round);
        plane.create(&pod(&format!("{round}-huge")).request("cpu", "100"));
        wait_for("both attempts to be counted", || {
            let text = it.try_get("/metrics", As::Nobody).ok()?.1;
            let counts = |words: [&str; 2]| {
                let is_it = |line: &&str| words.iter().all(|word| line.contains(word));
                text.lines().filter(is_it).any(|line| !line.ends_with(" 0"))
            };
            let is_done = counts(["attempts_total{", "\"unschedulable\""])
                && counts(["sli_duration_seconds_count", "attempts"]);
            is_done.then_some(text)
        })
    };
    let ours = scrape_after_work(&Served::start(&plane, &[open]), "ours");

    let flags = [
        "--bind-address=127.0.0.1",
        &format!("--secure-port={}", port.number),
        &flag("tls-cert-file", &plane.certificate()),
        &flag("tls-private-key-file", &plane.private_key()),
        &flag("authentication-kubeconfig", &plane.kubeconfig()),
        &flag("authorization-kubeconfig", &plane.kubeconfig()),
        open,
    ];
    let scheduler = plane.kube_scheduler(json!({}), &flags);
    let real = Served { scheduler, port, certificate: plane.certificate() };
    let theirs = scrape_after_work(&real, "theirs");

    let series = |line: &str| line.rsplit_once(' ').unwrap().0.to_owned();
    let known: Vec<_> = theirs.lines().map(series).collect();
    // It has no series for what has not happened, nor do both surely send the same requests.
    let is_comparable = |line: &&str| {
        !line.starts_with("# HELP")
            && !line.contains("\"error\"")
            && (!line.starts_with("rest_client")
                || line.contains("\"GET\"") && line.contains("le="))
    };
    let mut foreign: Vec<_> = ours.lines().filter(is_comparable).map(series).collect();
    assert!(foreign.len() > 100, "{ours}");
    foreign.retain(|series| !known.contains(series));
    assert_eq!(foreign, [""; 0]);
}

#[test]
fn a_client_certificate_counts_only_from_the_clusters_authority() {
    let (plane, trusted) = (cluster(), authority());
    plane.user_with_rules("monitor", may_read_metrics());
    plane.grant("scraper", "monitor");
    let file = plane.new_file("clients", "pem");
    fs::write(&file, trusted.pem()).unwrap();
    let published = object("v1", "ConfigMap", "extension-apiserver-authentication")
        .namespace("kube-system")
        .with(json!({"data": {"client-ca-file": trusted.pem()}}));
    let path = kubefit_testkit::object_path(&published);
    if plane.send("PATCH", &path, Some(&published)).unwrap().status == 404 {
        plane.create(&published);
    }
    let from_file = ["--authentication-skip-lookup", &flag("client-ca-file", &file)];
    for flags in [&from_file[..], &[]] {
        let it = Served::start(&plane, flags);
        let status = |certificate| it.get("/metrics", As::Holder(&certificate)).0;
        assert_eq!(status(certify(&trusted, "scraper", "staff")), 200);
        assert_eq!(status(certify(&trusted, "root", "system:masters")), 200);
        assert_eq!(status(certify(&trusted, "visitor", "staff")), 403);
        assert_eq!(status(certify(&authority(), "scraper", "system:masters")), 401);
    }
}

#[test]
fn without_the_api_server_it_is_alive_but_not_ready_and_shows_a_renewed_certificate() {
    let mut plane = cluster();
    plane.stop_api_server();
    let (certificate, key) = (plane.new_file("tls", "crt"), plane.new_file("tls", "key"));
    let renew = || {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        fs::write(&certificate, made.cert.pem()).unwrap();
        fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    };
    renew();
    let flags = [&*flag("tls-cert-file", &certificate), &flag("tls-private-key-file", &key)];
    let mut it = Served { certificate: certificate.clone(), ..Served::start(&plane, &flags) };
    assert_eq!(it.get("/livez", As::Nobody).0, 200);
    let (status, body) = it.get("/readyz", As::Nobody);
    assert!(status == 500 && body.contains("[-]sched-handler-sync"), "{status} {body}");
    assert_eq!(it.get("/metrics", As::Token("unverifiable")).0, 500);

    renew();
    wait_until("the new certificate", || it.try_get("/livez", As::Nobody).is_ok());
    it.scheduler.signal(Signal::Terminate);
    assert!(it.scheduler.wait_for_exit().success());
}
