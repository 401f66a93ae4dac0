use kubefit_model::Quantity;
use proptest::prelude::*;

use crate::fixtures::{amount, seeded};

#[test]
fn every_notation_is_read() {
    for (text, millis) in [
        ("2", 2000),
        ("250m", 250),
        (".5", 500),
        ("5.", 5000),
        ("+0.1", 100),
        ("-1.5", -1500),
        (" 007 ", 7000),
        ("1k", 1_000_000),
        ("1e3", 1_000_000),
        ("12E-1", 1200),
        ("1E", 10i128.pow(21)),
        ("1.5Gi", 1_610_612_736_000),
        ("0.1Ki", 102_400),
        ("2000000n", 2),
    ] {
        assert_eq!(amount(text).millis(), millis, "{text}");
    }
}

#[test]
fn less_than_a_thousandth_rounds_up() {
    for (text, millis) in [("1n", 1), ("1001u", 2), ("1e-999", 1), ("0e-999", 0), ("0.0001Ki", 103)]
    {
        assert_eq!(amount(text).millis(), millis, "{text}");
    }
    assert_eq!(amount(&format!("1.{}1", "0".repeat(500))).millis(), 1001);
}

#[test]
fn huge_amounts_are_capped() {
    for text in ["1e30", "1e9223372036854775807", &"9".repeat(500)] {
        assert_eq!(amount(text), Quantity::LARGEST, "{text}");
    }
    assert_eq!(amount("50E").units(), 50 * 10i128.pow(18));
    assert_eq!(amount("50Ei").units(), i64::MAX.into());
    assert_eq!(amount("0e999"), Quantity::ZERO);
}

#[test]
fn other_notations_are_refused() {
    for text in ["", "1K", "1 Gi", "1gi", "1e", "1e1.5", "1.2.3", "0x10", "1,5", "--1", "1Mi2", "٣"]
    {
        assert!(text.parse::<Quantity>().is_err(), "{text}");
    }
}

#[test]
fn help_guesses_the_suffix() {
    let help = |text: &str| text.parse::<Quantity>().unwrap_err().help();
    assert_eq!(help("512mb"), "write 512Mi or 512M");
    assert_eq!(help("1.5 GiB"), "write 1.5Gi or 1.5G");
    assert_eq!(help("64K"), "write 64Ki or 64k");
    assert_eq!(help("2 cores"), "write 2");
    assert!(help("lots").starts_with("write a number"));
}

#[test]
fn amounts_are_shown_in_their_resources_units() {
    for (text, resource, shown) in [
        ("2000m", "cpu", "2"),
        ("1240m", "cpu", "1.24"),
        ("1999m", "cpu", "1.999"),
        ("0.25", "cpu", "250m"),
        ("-100m", "cpu", "-100m"),
        ("0", "memory", "0"),
        ("100", "memory", "100"),
        ("1536Mi", "memory", "1.5Gi"),
        ("2147483647", "memory", "1.99Gi"),
        ("10Gi", "storage", "10Gi"),
        ("4096Ki", "hugepages-2Mi", "4Mi"),
        ("2048", "example.com/slots", "2048"),
    ] {
        assert_eq!(amount(text).show(resource), shown);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn decimals_agree_with_integer_arithmetic(whole: u32, micros in 0..1_000_000u32, step in 0..4usize) {
        let exact = (u128::from(whole) * 1_000_000 + u128::from(micros)) << (10 * step);
        let text = format!("{whole}.{micros:06}{}", ["", "Ki", "Mi", "Gi"][step]);
        prop_assert_eq!(amount(&text).millis() as u128, exact.div_ceil(1000));
    }

    #[test]
    fn showing_never_rounds_up(millis in 0..1i128 << 70, shift in 0..70) {
        let quantity = Quantity::from_millis(millis >> shift);
        prop_assert_eq!(amount(&quantity.show("cpu")), quantity);
        let shown = amount(&quantity.show("memory"));
        prop_assert!(shown <= quantity && shown.millis() * 100 >= quantity.millis() * 99);
    }

    #[test]
    fn different_amounts_are_shown_apart(bytes in 0..1i128 << 40, gap in 0..30u32) {
        let (free, needs) = (Quantity::from_units(bytes), Quantity::from_units(bytes + (1i128 << gap)));
        let (free, needs) = free.show_apart(needs, "memory");
        prop_assert!(amount(&free) < amount(&needs));
    }

    #[test]
    fn any_text_is_refused_or_within_bounds(text in "[-+0-9.eEKMGimn é]{0,40}") {
        match text.parse::<Quantity>() {
            Ok(quantity) => prop_assert!(quantity.millis().abs() <= Quantity::LARGEST.millis()),
            Err(error) => prop_assert!(error.help().starts_with("write ")),
        }
    }
}

#[test]
fn an_amount_beyond_64_bits_is_written_without_a_suffix() {
    let amount: Quantity = "16E".parse().unwrap();
    assert_eq!(amount.exact("memory"), "16000000000000000000");
}
