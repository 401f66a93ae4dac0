use super::*;

#[test]
fn the_least_recently_written_goes_first() {
    let mut writer = with_changes("a/x b/x c/x new/x");
    for (name, written) in [("a", 3), ("b", 1), ("c", 2)] {
        writer.adopt(&checkpoint(&format!("{name}-x"), name, "x", written));
    }
    assert_eq!(run(&mut writer, late(2), 20), ["new-x", "b-x"]);
    change(&mut writer, "b/x new/x", Routine);
    assert_eq!(run(&mut writer, UNHURRIED, 40), ["c-x", "a-x", "new-x", "b-x"]);
}

#[test]
fn a_history_that_is_still_loading_is_skipped_even_by_a_flush() {
    let mut writer = with_changes("ready/x");
    writer.changed(&vpa("slow"), &"x".into(), Urgent);
    assert_eq!(run(&mut writer, FLUSH, 0), ["ready-x"]);
    writer.loaded(&vpa("slow"));
    assert_eq!(run(&mut writer, UNHURRIED, 0), ["slow-x"]);
}

#[test]
fn what_has_not_changed_is_skipped() {
    let mut writer = with_changes("a/x a/y b/x");
    run(&mut writer, UNHURRIED, 0);
    change(&mut writer, "a/y", Routine);
    assert_eq!(run(&mut writer, FLUSH, 60), ["a-y"]);
    assert_eq!(run_failing(&mut writer, late(0), 120, ""), (vec![], NextWrites::Done));
}

#[test]
fn the_deadline_is_checked_between_autoscalers_and_reported() {
    let mut writer = with_changes("a/x a/y b/x c/x");
    assert_eq!(writer.begin(Pass { deadline: minute(1), ..UNHURRIED }, minute(0)), 3);
    assert_eq!(take(&mut writer, 0).len(), 2);
    assert_eq!(writer.next(minute(1)), NextWrites::DeadlineMet { autoscalers_left: 2 });
}

#[test]
fn a_minimum_of_checkpoints_is_attempted_after_the_deadline() {
    let mut writer = with_changes("a/x a/y b/x b/y c/x");
    let (names, end) = run_failing(&mut writer, late(3), 0, "a-x");
    assert_eq!(names, ["a-x", "a-y", "b-x", "b-y"]);
    assert_eq!(end, NextWrites::DeadlineMet { autoscalers_left: 1 });
}

#[test]
fn one_failure_stops_no_other_and_its_autoscaler_counts_as_unwritten() {
    let mut writer = with_changes("a/x b/x b/y c/x");
    let (names, end) = run_failing(&mut writer, UNHURRIED, 0, "b-x");
    assert_eq!((names.join(" "), end), ("a-x b-x b-y c-x".to_owned(), NextWrites::Done));
    change(&mut writer, "a/x c/x", Routine);
    assert_eq!(run(&mut writer, UNHURRIED, 10), ["b-x", "a-x", "c-x"]);
}

#[test]
fn one_that_always_fails_does_not_starve_the_rest() {
    let mut writer = with_changes("b/x c/x");
    change(&mut writer, "a/x", Urgent);
    let names: Vec<_> =
        (0..5).flat_map(|at| run_failing(&mut writer, late(1), at, "a-x").0).collect();
    assert_eq!(names, ["a-x", "a-x", "b-x", "c-x", "a-x"]);
}

#[test]
fn routine_changes_wait_ten_minutes_or_for_a_flush() {
    let mut writer = with_changes("a/x");
    run(&mut writer, UNHURRIED, 0);
    change(&mut writer, "a/x", Routine);
    assert_eq!(run(&mut writer, UNHURRIED, 9), NOTHING);
    assert_eq!(run(&mut writer, UNHURRIED, 10), ["a-x"]);
    change(&mut writer, "a/x", Routine);
    assert_eq!(run(&mut writer, FLUSH, 11), ["a-x"]);
}

#[test]
fn a_checkpoint_dated_in_the_future_holds_nothing_up() {
    let mut writer = with_changes("a/x");
    writer.adopt(&checkpoint("a-x", "a", "x", 100_000));
    assert_eq!(run(&mut writer, UNHURRIED, 0), ["a-x"]);
}

#[test]
fn an_urgent_change_goes_first_and_is_published_only_once_stored() {
    let mut writer = with_changes("b/x");
    run(&mut writer, UNHURRIED, 0);
    change(&mut writer, "a/x", Routine);
    change(&mut writer, "b/x", Urgent);
    assert!(writer.may_publish(&vpa("a")));
    assert_eq!(run_failing(&mut writer, UNHURRIED, 1, "b-x").0, ["b-x", "a-x"]);
    assert!(!writer.may_publish(&vpa("b")));
    assert_eq!(run(&mut writer, UNHURRIED, 1), ["b-x"]);
    assert!(writer.may_publish(&vpa("b")));
}

#[test]
fn a_change_during_a_write_is_written_after_it_and_not_beside_it() {
    for (urgency, pass) in [(Urgent, UNHURRIED), (Routine, FLUSH)] {
        let mut writer = with_changes("a/x b/x");
        writer.begin(UNHURRIED, minute(0));
        let (a, b) = (take(&mut writer, 0).remove(0), take(&mut writer, 0).remove(0));
        change(&mut writer, "a/x", urgency);
        writer.begin(pass, minute(0));
        writer.finished(b, true, minute(0));
        assert_eq!(writer.next(minute(0)), NextWrites::Wait);
        assert!(!a.exists);
        writer.finished(a, true, minute(0));
        assert_eq!(writer.may_publish(&vpa("a")), urgency == Routine);

        let again = take(&mut writer, 0).remove(0);
        assert_eq!((again.name.as_str(), again.exists), ("a-x", true));
        writer.finished(again, true, minute(0));
        assert_eq!(writer.next(minute(0)), NextWrites::Done);
    }
}

#[test]
fn a_flush_retries_a_write_that_was_in_flight_when_it_began() {
    let mut writer = with_changes("a/x");
    writer.begin(UNHURRIED, minute(0));
    let write = take(&mut writer, 0).remove(0);
    writer.begin(FLUSH, minute(0));
    writer.finished(write, false, minute(0));
    assert_eq!(take(&mut writer, 0)[0].name, "a-x");
}

#[test]
fn the_work_is_linear_in_the_containers() {
    for (autoscalers, each) in [(10, 3), (1000, 3), (3, 1000)] {
        let words = (0..autoscalers * each).map(|it| format!("v{}/c{it}", it % autoscalers));
        let mut writer = with_changes(&words.collect::<Vec<_>>().join(" "));
        VISITS.set(0);
        let written = run(&mut writer, UNHURRIED, 0).len();
        assert_eq!(written, autoscalers * each);
        assert!((written..=4 * written).contains(&VISITS.get()), "{}", VISITS.get());
    }
}
