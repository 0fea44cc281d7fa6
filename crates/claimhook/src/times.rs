//! Times as people type them and read them.

use claimhook_core::text;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime, civil};

/// Reads a flag's time: an RFC 3339 instant, a local date or time, or a span back from now (`12h`).
pub(crate) fn parse(text: &str) -> Result<Timestamp, &'static str> {
    text.parse()
        .ok()
        .or_else(|| parse_local(text))
        .or_else(|| parse_span_back(text))
        .ok_or("write a span such as 12h or 3d, or a time such as 2026-03-01 or 2026-03-01T18:00")
}

/// Reads a time to come: the next time that the clock shows (`06:30`, `7am`), a span from now (`8h`),
/// an RFC 3339 instant, or a local date and time.
pub(crate) fn parse_ahead(text: &str) -> Result<Timestamp, &'static str> {
    let now = ZonedDateTime::now();
    let after_span = || {
        Some(
            now.checked_add(text.parse::<Span>().ok()?)
                .ok()?
                .timestamp(),
        )
    };
    next_clock_time(text, &now)
        .or_else(|| text.parse().ok())
        .or_else(|| parse_local(text))
        .or_else(after_span)
        .ok_or("write a clock time such as 06:30, a span such as 8h or 90m, or a time such as 2026-03-01T06:30")
}

fn next_clock_time(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let text = text.replace(' ', "");
    let mut formats = ["%H:%M", "%H:%M:%S", "%I%p", "%I:%M%p"].into_iter();
    let time = formats.find_map(|format| civil::Time::strptime(format, &text).ok())?;
    let date = if time > now.time() {
        now.date()
    } else {
        now.date().tomorrow().ok()?
    };
    let next = date
        .to_datetime(time)
        .to_zoned_datetime(now.time_zone().clone());
    Some(next.ok()?.timestamp())
}

fn parse_local(text: &str) -> Option<Timestamp> {
    let time: civil::DateTime = text.parse().ok()?;
    Some(time.to_zoned_datetime(TimeZone::system()).ok()?.timestamp())
}

fn parse_span_back(text: &str) -> Option<Timestamp> {
    let span: Span = text.parse().ok()?;
    Some(
        ZonedDateTime::now()
            .checked_sub(span.abs())
            .ok()?
            .timestamp(),
    )
}

/// `time` in the local time zone, to the second.
pub(crate) fn local(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system())
        .strftime("%Y-%m-%d %H:%M:%S")
        .to_string()
}

/// How long ago `time` was, such as "5 minutes ago".
pub(crate) fn ago(time: Timestamp) -> String {
    text::ago(time, Timestamp::now())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_count_back_from_now() {
        assert_eq!(ago(parse("3h").unwrap()), "3 hours ago");
        assert_eq!(ago(parse("5 minutes ago").unwrap()), "5 minutes ago");
        assert_eq!(
            parse("2026-03-01T00:00:00Z").unwrap().as_second(),
            1_772_323_200
        );
        assert_eq!(local(parse("2026-03-01").unwrap()), "2026-03-01 00:00:00");
        assert!(parse("soon").is_err());
    }

    #[test]
    fn a_clock_time_is_the_next_one() {
        let evening: Timestamp = "2026-03-01T22:00:00Z".parse().unwrap();
        let now = evening.to_zoned_datetime(TimeZone::UTC);
        for (text, hours) in [
            ("23:00", 1),
            ("6:00", 8),
            ("06:00:00", 8),
            ("7am", 9),
            ("11:00 PM", 1),
            ("22:00", 24),
        ] {
            let time = next_clock_time(text, &now).unwrap();
            assert_eq!(
                evening.duration_until(time).as_secs(),
                hours * 3600,
                "{text}"
            );
        }
        assert!(parse_ahead("8h").unwrap() > parse_ahead("90m").unwrap());
        assert!(parse_ahead("8").is_err() && parse_ahead("25:00").is_err());
    }
}
