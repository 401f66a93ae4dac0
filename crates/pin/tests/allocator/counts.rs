use kubefit_pin::ContainerRole::{App, Init};
use kubefit_pin::TopologyPolicy::{Restricted, SingleNumaNode};
use kubefit_pin::TopologyScope::Container;
use kubefit_pin::*;

use crate::machines::manager;

fn counts(capacity: u64, free: &[u64]) -> Counts {
    Counts {
        capacity: free.iter().map(|_| capacity).collect(),
        free: free.into(),
        follows_init: true,
        ..Counts::default()
    }
}

#[test]
fn a_refusal_has_the_numbers() {
    let mut machine = [counts(64, &[64, 64]), counts(16, &[10, 6])];
    let claims = [
        ContainerAmounts { role: App, amounts: &[1, 4] },
        ContainerAmounts { role: App, amounts: &[1, 8] },
    ];
    let refusal = manager(SingleNumaNode, Container).admit(&mut machine, &claims).unwrap_err();
    assert_eq!((refusal.container, refusal.resource, refusal.amount), (Some(1), 1, 8));
    assert_eq!((&refusal.free[..], refusal.room_elsewhere), (&[6, 6][..], false));
}

#[test]
fn every_resource_must_fit_in_the_same_node() {
    let mut machine = [counts(8, &[8, 2]), counts(1, &[0, 1])];
    let claims = [ContainerAmounts { role: App, amounts: &[4, 1] }];
    let refusal = manager(SingleNumaNode, Container).admit(&mut machine, &claims).unwrap_err();
    assert!(refusal.room_elsewhere);
}

#[test]
fn restricted_refuses_resources_of_unlike_widths() {
    let admits = |amounts| {
        let mut machine = [counts(8, &[8, 8]), counts(1, &[1, 1])];
        manager(Restricted, Container)
            .admit(&mut machine, &[ContainerAmounts { role: App, amounts }])
            .is_ok()
    };
    assert_eq!([admits(&[12, 0]), admits(&[12, 1]), admits(&[12, 2])], [true, false, true]);
}

#[test]
fn what_an_init_container_held_stays_taken() {
    let mut machine = [counts(8, &[8, 8])];
    let claims = [
        ContainerAmounts { role: Init, amounts: &[6] },
        ContainerAmounts { role: App, amounts: &[2] },
    ];
    manager(SingleNumaNode, Container).admit(&mut machine, &claims).unwrap();
    assert_eq!(machine[0].free[..], [2, 8]);
}

#[test]
fn sixty_four_nodes_are_not_searched_set_by_set() {
    let free: Vec<u64> = (0..64).map(|node| if node % 2 == 1 { 4 } else { 3 }).collect();
    let need = Need {
        least_width: 0,
        groups: &[],
        amount: 128,
        capacity: &[4; 64],
        free: &free,
        anchors: NumaMask(0),
    };
    assert_eq!(
        manager(Restricted, Container).align(&[need]),
        Ok(Some(NumaMask(0xAAAA_AAAA_AAAA_AAAA)))
    );
}
