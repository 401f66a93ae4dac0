use kubefit_pin::{CpuSet, CpuSetError};

use crate::machines::set;

#[test]
fn a_list_is_written_back_in_the_kernels_form() {
    for (given, written) in [("", ""), ("3,2,0", "0,2-3"), ("4-9,0-5,7,11-11", "0-9,11")] {
        assert_eq!(set(given).to_string(), written);
    }
}

#[test]
fn what_the_kubelet_cannot_read_is_refused() {
    for list in ["1,", ",", "1, 2", "-1", "1-", "1-2-3", "a", "0-7:2/4", "1\n"] {
        assert!(matches!(list.parse::<CpuSet>(), Err(CpuSetError::Malformed(_))), "{list:?}");
    }
    assert_eq!("5-2".parse::<CpuSet>(), Err(CpuSetError::Backwards(5, 2)));
}

#[test]
fn no_list_can_make_a_huge_set() {
    for last in ["65536", "4000000000", "99999999999999999999999"] {
        assert_eq!(format!("0-{last}").parse::<CpuSet>(), Err(CpuSetError::TooHigh(last.into())));
    }
    assert_eq!(set(&["0-65535"; 100_000].join(",")).len(), 65_536);
}
