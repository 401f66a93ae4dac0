use super::*;

#[test]
fn names_that_would_collide_stay_distinct_and_stable() {
    let mut writer = with_changes("a-b/c a/b-c");
    let names = run(&mut writer, UNHURRIED, 0);
    assert_eq!(names[0], "a-b-c");
    assert!(names[1].starts_with("a-b-c-"), "{names:?}");
    change(&mut writer, "a-b/c a/b-c", Routine);
    assert_eq!(run(&mut writer, FLUSH, 0), names);

    let mut restarted = with_changes("a-b/c");
    restarted.adopt(&checkpoint("a-b-c", "a", "b-c", 0));
    assert_eq!(run(&mut restarted, FLUSH, 0), names[1..]);
}

#[test]
fn a_name_is_taken_only_in_its_own_namespace() {
    let mut writer = with_changes("a/x");
    writer.reserve(&"other".into(), &"a-x".into());
    assert_eq!(run(&mut writer, FLUSH, 0), ["a-x"]);
}

#[test]
fn long_names_are_cut_and_stay_distinct() {
    let long = "v".repeat(253);
    let names = run(&mut with_changes(&format!("{long}/x {long}/y")), FLUSH, 0);
    assert_eq!([names[0].len(), names[1].len()], [253, 253]);
    assert_ne!(names[0], names[1]);
}

#[test]
fn the_first_checkpoint_of_a_container_is_adopted_and_a_second_left_alone() {
    let mut writer = with_changes("a/x");
    assert!(writer.adopt(&checkpoint("by-hand", "a", "x", 0)));
    assert!(!writer.adopt(&checkpoint("a-x", "a", "x", 0)));
    assert_eq!(run(&mut writer, UNHURRIED, 9), NOTHING);
    writer.begin(UNHURRIED, minute(10));
    let write = take(&mut writer, 10).remove(0);
    assert_eq!((write.name.as_str(), write.exists), ("by-hand", true));
}

#[test]
fn a_reserved_name_is_never_written_to() {
    let mut writer = with_changes("a/x");
    writer.reserve(SHOP, &"a-x".into());
    let second = run(&mut writer, FLUSH, 0).remove(0);
    writer.reserve(SHOP, &second);
    let third = run(&mut writer, UNHURRIED, 0).remove(0);
    assert!(second != "a-x" && third != "a-x" && third != second, "{second} {third}");
}

#[test]
fn a_name_found_taken_while_in_flight_is_given_up() {
    let mut writer = Writer::default();
    change(&mut writer, "a/x", Urgent);
    writer.begin(UNHURRIED, minute(0));
    let write = take(&mut writer, 0).remove(0);
    writer.reserve(SHOP, &write.name);
    writer.finished(write, true, minute(0));
    assert!(!writer.may_publish(&vpa("a")));
    assert_ne!(run(&mut writer, UNHURRIED, 0)[0], "a-x");
}

#[test]
fn a_checkpoint_that_someone_deleted_is_created_again() {
    let mut writer = with_changes("a/x");
    run(&mut writer, UNHURRIED, 0);
    writer.deleted(SHOP, &"a-x".into());
    writer.begin(UNHURRIED, minute(1));
    let write = take(&mut writer, 1).remove(0);
    assert_eq!((write.name.as_str(), write.exists), ("a-x", false));
}

#[test]
fn a_forgotten_autoscaler_is_not_written_and_its_late_outcome_counts_for_no_successor() {
    let mut writer = with_changes("a/x b/x");
    writer.begin(UNHURRIED, minute(0));
    let old = take(&mut writer, 0).remove(0);
    assert_eq!(writer.forget(&vpa("a")), ["a-x"]);
    assert_eq!(writer.forget(&vpa("b")), NOTHING);
    assert_eq!(writer.next(minute(0)), NextWrites::Wait);

    writer.deleted(SHOP, &"a-x".into());
    change(&mut writer, "a/x", Urgent);
    writer.begin(UNHURRIED, minute(0));
    assert_eq!(take(&mut writer, 0)[0].name, "a-x");
    writer.finished(old, true, minute(0));
    assert!(!writer.may_publish(&vpa("a")));
}
