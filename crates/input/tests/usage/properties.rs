use fastrand::Rng;
use jiff::Timestamp;
use kubefit_model::ReplicaId;

use super::*;

const PODS: [(&str, &str); 3] = [("db", "db-0"), ("db", "db-1"), ("web", "web-7d9f8b6c5d-x2x4z")];

fn respell(rng: &mut Rng, pod: &str, sample: &Sample, separator: &str) -> String {
    let stamp = |shift| Timestamp::from_second(sample.time + shift).unwrap().to_string();
    let (millis, bytes) = (sample.cpu_millis.unwrap(), sample.memory_bytes.unwrap());
    let mark = if separator == "," { "." } else { "," };
    let times = [
        stamp(0),
        stamp(0).replace('T', " "),
        stamp(7200).replace('Z', "+02:00"),
        sample.time.to_string(),
        format!("{}000", sample.time),
    ];
    let cpus = [format!("{millis}m"), format!("{}{mark}{:03}", millis / 1000, millis % 1000)];
    let memories =
        [bytes.to_string(), format!("{}Mi", bytes / MIB), format!("{} KiB", bytes >> 10)];
    let [time, cpu, memory] =
        [&times[..], &cpus, &memories].map(|it| rng.choice(it).unwrap().as_str());
    let row = |cpu, memory| [memory, pod, time, cpu].join(separator) + "\n";
    if rng.bool() { row(cpu, memory) } else { row(cpu, "") + &row("NaN", memory) }
}

#[test]
fn shuffled_repeated_and_respelled_files_give_the_same_samples() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let separator = rng.choice([",", ";", "\t"]).unwrap();
        let mut expected = BTreeMap::<_, Vec<_>>::new();
        let mut rows = Vec::new();
        for (step, (workload, pod)) in (0..20).flat_map(|step| PODS.map(|pod| (step, pod))) {
            let sample = Sample {
                time: T + 300 * step,
                replica: ReplicaId::of(pod),
                cpu_millis: Some(rng.u64(..9000)),
                memory_bytes: Some(rng.u64(1..9000) * MIB),
                ..Sample::default()
            };
            let id = ContainerId { workload: workload.into(), ..ContainerId::default() };
            expected.entry(id).or_default().push(sample);
            rows.extend((0..rng.u8(1..3)).map(|_| respell(rng, pod, &sample, separator)));
        }
        expected.values_mut().for_each(|it| it.sort_by_key(|sample| (sample.time, sample.replica)));
        if seed % 4 != 0 {
            rng.shuffle(&mut rows);
        }
        let header = ["memory_bytes", "pod", "timestamp", "cpu_cores\n"].join(separator);
        let (first, second) = rows.split_at(rng.usize(..rows.len()));
        let [first, second] = [first, second].map(|rows| header.clone() + &rows.concat());
        assert_eq!(
            read(&[("a.csv", &first), ("b.csv", &second)]).containers,
            expected,
            "seed {seed}"
        );
    }
}

#[test]
fn damaged_input_gives_an_error_that_names_the_file_or_samples_in_order() {
    let originals = [
        "time,pod,cpu,memory\n2026-03-04T10:00:00+01:00,db-0,250m,1.5 GiB\n3/14/2026 1:00 PM,db-1,\"0,5\",\"1,234,567\"\n",
        "sep=;\nTime;a/db-0/b;x cpu;{pod=\"c\", id=}\n20260304T100000Z;1,234;0.5;2\n1772618400000;1;;\n",
        "Wed Mar  4 10:00:00 CET 2026\nPOD  NAME  CPU(cores)  MEMORY(bytes)\ndb-0  app  5m  3Mi\n1772618460 db-0 app 1m 2Mi\n",
        r#"{"data":{"result":[{"metric":{"__name__":"container_cpu_usage_seconds_total","pod":"a"},"values":[[1772618400,"1"],[1772618460.5,"2"]]}]}}"#,
    ];
    let pieces = [
        "",
        "\"",
        ",",
        ";",
        "\n",
        "é",
        "9",
        "99999999999",
        ":",
        "-",
        ".",
        "e",
        "{",
        "}",
        " ",
        "\0",
        "sep=é\n",
    ];
    let rng = &mut Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..3000 {
        let mut bytes = rng.choice(originals).unwrap().as_bytes().to_vec();
        for _ in 0..rng.u8(1..4) {
            let at = rng.usize(..bytes.len());
            bytes.splice(
                at..bytes.len().min(at + rng.usize(..3)),
                rng.choice(pieces).unwrap().bytes(),
            );
        }
        match try_read(&[("cpu.csv", &bytes)]) {
            Ok(usage) => {
                assert!(
                    usage.containers.values().all(|it| it.is_sorted_by_key(|sample| sample.time))
                );
                accepted += 1;
            }
            Err(error) => assert!(error.to_string().contains("cpu.csv"), "{error}"),
        }
    }
    assert!(accepted > 100, "{accepted}");
}
