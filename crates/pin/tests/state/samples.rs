//! Files whose checksums were worked out apart from the code under test.

pub const V1: &str = r#"{"policyName":"static","defaultCpuSet":"0-1,4","entries":{"c0ffee":"2-3"},"checksum":154123560}"#;
pub const V2: &str = r#"{"policyName":"static","defaultCpuSet":"0-1,4","entries":{"web":{"app":"2-3"}},"checksum":142050231}"#;
pub const ODDLY_SPELT: &str =
    r#"{"policyName":"static","defaultCpuSet":"1,0","checksum":162695837}"#;
pub const POD_LEVEL: &str = r#"{"policyName":"static","defaultCpuSet":"0-4","checksum":225871557}"#;
pub const TWO_HALVES: &str = r#"{"policyName":"static","defaultCpuSet":"0-1,4","entries":{"web":{"app":"2-3"}},"checksum":142050231,"data":"{\"policyName\":\"static\",\"defaultCpuSet\":\"0-1,4\",\"entries\":{\"web\":{\"app\":\"2-3\"}},\"newer\":{\"b\":1,\"a\":2}}","dataChecksum":3870616031,"vendor":[1.5]}"#;
pub const MEMORY: &str = r#"{"policyName":"Static","machineState":{"10":{"numberOfAssignments":1,"memoryMap":{"memory":{"total":9,"systemReserved":1,"allocatable":8,"reserved":3,"free":5}},"cells":[2,10]},"2":{"numberOfAssignments":1,"memoryMap":{"memory":{"total":9,"systemReserved":1,"allocatable":8,"reserved":3,"free":5}},"cells":[2,10]}},"entries":{"web":{"app":[{"numaAffinity":[2,10],"type":"memory","size":6}]}},"checksum":1420734361}"#;
pub const ALLOCATION: &str = r#"{"data":"{\"entries\":{\"web\":{\"ContainerResources\":{\"app\":{\"requests\":{\"cpu\":\"2\"}}}}}}","checksum":4054269044}"#;
