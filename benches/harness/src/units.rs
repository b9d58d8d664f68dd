//! Measurements as text.

/// A time, in a unit that suits it.
pub fn seconds(value: f64) -> String {
    match value {
        ..1e-5 => format!("{:.0} ns", value * 1e9),
        ..1e-3 => format!("{:.1} µs", value * 1e6),
        ..1.0 => format!("{:.2} ms", value * 1e3),
        _ => format!("{value:.2} s"),
    }
}

/// A size, in a unit that suits it.
pub fn bytes(value: isize) -> String {
    format!("{}{}", if value < 0 { "-" } else { "" }, bytesize::ByteSize(value.unsigned_abs() as u64))
}
