//! The leap seconds of a TZif file (RFC 9636). In a zone that has them, such as `right/UTC`, the seconds since the
//! epoch include every leap second, also for a Time in UTC or with a fixed offset.

/// The effect of leap seconds on one instant.
#[derive(Clone, Copy, Default)]
pub struct Leap {
    /// The number of leap seconds up to and including the instant.
    pub correction: i16,
    /// Whether the instant is an inserted second, which a clock shows as 60.
    pub is_inserted: bool,
}

struct Record {
    /// The instant from which `correction` applies.
    occurrence: i64,
    correction: i16,
}

#[derive(Default)]
pub struct LeapSeconds(Vec<Record>);

const HEADER_LENGTH: usize = 44;

/// Splits `file` into the leap second records of its first data block, and the bytes after that block.
fn split_data_block(file: &[u8], time_size: usize) -> Option<(&[u8], &[u8])> {
    let (header, data) = file.split_at_checked(HEADER_LENGTH)?;
    let counts: &[[u8; 4]; 6] = header[20..].as_chunks().0.try_into().ok()?;
    let [utc_count, standard_count, leap_count, time_count, type_count, character_count] =
        counts.map(|count| u32::from_be_bytes(count) as usize);
    let data = data.get(time_count * (time_size + 1) + type_count * 6 + character_count..)?;
    let (records, data) = data.split_at_checked(leap_count * (time_size + 4))?;
    Some((records, data.get(standard_count + utc_count..)?))
}

fn decode_integer(bytes: &[u8]) -> i64 {
    bytes[1..].iter().fold(i64::from(bytes[0] as i8), |number, &byte| number << 8 | i64::from(byte))
}

impl LeapSeconds {
    /// Returns `None` if `file` is truncated.
    pub fn parse(file: &[u8]) -> Option<Self> {
        let (short_records, second_block) = split_data_block(file, 4)?;
        let is_version_1 = file[4] == 0;
        let time_size = if is_version_1 { 4 } else { 8 };
        let records = if is_version_1 { short_records } else { split_data_block(second_block, time_size)?.0 };
        let decode_record = |bytes: &[u8]| {
            let (occurrence, correction) = bytes.split_at(time_size);
            Some(Record {
                occurrence: decode_integer(occurrence),
                correction: decode_integer(correction).try_into().ok()?,
            })
        };
        records.chunks(time_size + 4).map(decode_record).collect::<Option<_>>().map(Self)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the effect on the instant `seconds`, which includes leap seconds.
    pub fn get_leap(&self, seconds: i64) -> Leap {
        let count = self.0.partition_point(|record| record.occurrence <= seconds);
        let Some((last, earlier)) = self.0[..count].split_last() else { return Leap::default() };
        let previous_correction = earlier.last().map_or(0, |record| record.correction);
        Leap {
            correction: last.correction,
            is_inserted: last.occurrence == seconds && last.correction > previous_correction,
        }
    }

    /// Returns the number to add to `posix_seconds`, which excludes leap seconds, to include them. With
    /// `is_second_60`, a minute that overflowed into `posix_seconds` resolves to its inserted second if it has one.
    pub fn get_correction(&self, posix_seconds: i64, is_second_60: bool) -> i32 {
        let precedes = |record: &Record| record.occurrence.saturating_sub(record.correction.into()) < posix_seconds;
        let correction = self.0[..self.0.partition_point(precedes)].last().map_or(0, |record| record.correction.into());
        let previous_second = posix_seconds.saturating_add(i64::from(correction) - 1);
        correction - i32::from(is_second_60 && self.get_leap(previous_second).is_inserted)
    }
}
