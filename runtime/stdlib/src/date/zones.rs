//! Zone names and numeric offsets from UTC.

use std::collections::HashMap;
use std::sync::LazyLock;

use jrun_numbers::{Fraction, Int, Rounding, is_numeric};
use jrun_time::calendar::SECONDS_PER_DAY;
use jrun_vm::prelude::*;

use super::parse::cursor::{Cursor, is_space};

/// Minutes east of Greenwich, with the comma-separated names to which CRuby's date library assigns that offset.
const ZONE_NAMES: &[(i32, &str)] = &[
    (-720, "aoe,dateline,idlw,y"),
    (-660, "nt,nut,samoa,sst,x"),
    (-600, "ahst,ckt,hast,hawaiian,hst,taht,w"),
    (-540, "akst,alaskan,gamt,hadt,hdt,v,yst"),
    (-510, "mart"),
    (-480, "akdt,pacific,pst,u,ydt"),
    (-420, "mountain,mst,pdt,t,us mountain"),
    (-360, "canada central,central,central america,cst,east,galt,mdt,mexico,s"),
    (-300, "act,cdt,cist,cot,easst,eastern,ect,est,pet,r,sa pacific,us eastern"),
    (-240, "ast,atlantic,bot,cidst,clt,edt,fkt,gyt,pacific sa,q,sa western,vet"),
    (-210, "newfoundland"),
    (-180, "adt,art,brt,clst,e. south america,fkst,gft,greenland,p,pmst,pyst,rott,sa eastern,srt,uyt,warst"),
    (-150, "nst"),
    (-120, "at,brst,fnt,mid-atlantic,o,pmdt,uyst,wgt"),
    (-90, "ndt"),
    (-60, "azores,azot,cape verde,cvt,egt,n,wgst"),
    (0, "azost,egst,gmt,greenwich,ut,utc,wet,wt,z"),
    (
        60,
        "a,bst,central europe,central european,cet,fwt,met,mewt,mez,romance,swt,w. central africa,\
         w. europe,wat,west",
    ),
    (120, "b,cat,cest,e. europe,eet,egypt,fle,fst,gtb,jerusalem,mest,mesz,sast,south africa,wast"),
    (180, "arab,arabic,bt,c,e. africa,eat,eest,fet,idt,msk,russian,syot,trt"),
    (210, "iran,irst"),
    (240, "arabian,azt,caucasus,d,get,kuyt,msd,mut,ret,samt,sct,zp4"),
    (270, "afghanistan,aft,irdt"),
    (300, "aqtt,azst,e,ekaterinburg,mawt,mvt,orat,pkt,tft,tjt,tmt,uzt,west asia,yekt,zp5"),
    (330, "india,ist"),
    (345, "nepal,npt"),
    (360, "almt,btt,central asia,f,iot,kgt,n. central asia,omst,qyzt,sri lanka,vost,yekst,zp6"),
    (390, "cct,mmt,myanmar"),
    (420, "cxt,davt,g,hovt,ict,krat,north asia,novst,novt,omsst,se asia,wib"),
    (
        480,
        "awst,bnt,cast,china,chot,h,hkt,hovst,irkt,krast,malay peninsula,myt,north asia east,pht,sgt,\
         taipei,ulat,w. australia,wadt,wita",
    ),
    (525, "acwst"),
    (540, "awdt,chost,i,irkst,jst,korea,kst,pwt,tlt,tokyo,ulast,wit,yakt,yakutsk"),
    (570, "acst,aus central,cen. australia"),
    (
        600,
        "aest,aus eastern,chst,chut,ddut,e. australia,gst,k,pgt,tasmania,vladivostok,vlat,west pacific,\
         yakst,yapt",
    ),
    (630, "acdt,lhst"),
    (660, "aedt,central pacific,eadt,kost,l,lhdt,magt,nct,nft,pont,sakt,sbt,sret,vlast,vut"),
    (720, "anast,anat,fiji,fjt,gilt,idle,m,magst,mht,new zealand,nfdt,nrt,nzst,nzt,petst,pett,tvt,wakt,wft"),
    (765, "chast"),
    (780, "fjst,nzdt,phot,tkt,tonga,tot"),
    (825, "chadt"),
    (840, "lint,tost"),
];

/// Removes the last word of `text` and the whitespace before it, if that word is `word` and is not the only one.
fn strip_last_word<'a>(text: &'a [u8], word: &str) -> Option<&'a [u8]> {
    let (prefix, suffix) = text.split_at(text.len().checked_sub(word.len())?);
    let space_count = prefix.iter().rev().take_while(|&&byte| is_space(byte)).count();
    (space_count > 0 && suffix.eq_ignore_ascii_case(word.as_bytes())).then(|| &prefix[..prefix.len() - space_count])
}

fn find_named_offset(name: &[u8]) -> Option<i32> {
    static MINUTES: LazyLock<HashMap<&[u8], i32>> = LazyLock::new(|| {
        let entries = ZONE_NAMES
            .iter()
            .flat_map(|&(minutes, names)| names.split(',').map(move |name| (name.as_bytes(), minutes)));
        entries.collect()
    });
    if name.iter().any(|byte| matches!(byte, b'+' | b':')) || name.starts_with(b"-") {
        return None;
    }
    let mut key = Vec::with_capacity(name.len());
    let mut follows_space = false;
    for &byte in name {
        if !is_space(byte) {
            key.extend(follows_space.then_some(b' '));
            key.push(byte.to_ascii_lowercase());
        }
        follows_space = is_space(byte);
    }
    Some(MINUTES.get(&*key)? * 60)
}

/// Consumes up to `max_digits` digits. No digits are 0, and a value that overflows saturates.
fn take_number(cursor: &mut Cursor<'_>, max_digits: usize) -> i32 {
    let digits = cursor.take_digits(0..=max_digits).unwrap_or_default();
    digits.iter().fold(0i32, |number, digit| number.saturating_mul(10).saturating_add(i32::from(digit - b'0')))
}

/// Returns the seconds of `9:30:15`, `9.5` or `093015`.
fn parse_unsigned_offset(heap: &Heap, text: &[u8]) -> Option<Fraction> {
    /// Seven decimals of an hour resolve less than a millisecond.
    const MAX_DECIMALS: usize = 7;
    let mut cursor = Cursor::new(text);
    let hours = take_number(&mut cursor, usize::MAX);
    let seconds = match cursor.take_byte(b":,.") {
        Some(_) if hours > 23 => return None,
        Some(b':') => {
            let minutes = take_number(&mut cursor, usize::MAX);
            let seconds = cursor.take_byte(b":").map_or(0, |_| take_number(&mut cursor, usize::MAX));
            if minutes > 59 || seconds > 59 {
                return None;
            }
            hours * 3600 + minutes * 60 + seconds
        }
        Some(_) => {
            let start = cursor.index;
            let mut decimals = take_number(&mut cursor, MAX_DECIMALS);
            let scale = Int::small(10i32.pow((cursor.index - start) as u32));
            // The next digit rounds half to even.
            decimals += i32::from(take_number(&mut cursor, 1) + decimals % 2 > 5);
            let seconds = Fraction::new(heap, Int::new(heap, i64::from(decimals) * 3600), scale).ok()?;
            return Some(seconds.add(heap, Int::small(hours * 3600).into()));
        }
        None if text.len() <= 2 => hours * 3600,
        None => {
            let hour_digits = 2 - text.len() % 2;
            let get_field = |start: usize, max_digits| {
                take_number(&mut Cursor::new(text.get(start..).unwrap_or_default()), max_digits)
            };
            get_field(0, hour_digits) * 3600 + get_field(hour_digits, 2) * 60 + get_field(hour_digits + 2, 2)
        }
    };
    Some(Int::small(seconds).into())
}

/// Returns the seconds east of Greenwich of a `zone` such as `JST`, `Pacific Daylight Time` or `GMT+9:30`.
pub fn parse_offset(heap: &Heap, zone: &[u8]) -> Option<Fraction> {
    let without_time = strip_last_word(zone, "time");
    let daylight_name =
        without_time.map_or_else(|| strip_last_word(zone, "dst"), |text| strip_last_word(text, "daylight"));
    let name = daylight_name.or_else(|| strip_last_word(without_time?, "standard")).unwrap_or(zone);
    if let Some(seconds) = find_named_offset(name) {
        return Some(Int::small(seconds + if daylight_name.is_some() { 3600 } else { 0 }).into());
    }
    let mut cursor = Cursor::new(name);
    cursor.take_any_word(&["gmt", "utc"]);
    let sign = cursor.take_byte(b"+-")?;
    let seconds = parse_unsigned_offset(heap, cursor.remaining())?;
    Some(if sign == b'-' { seconds.negate(heap) } else { seconds })
}

/// Returns the seconds of an `offset` that is a zone or a fraction of a day. An invalid one is 0, with a warning.
pub fn offset_argument(vm: &mut Vm, offset: Option<Value>) -> Result<i32> {
    let Some(offset) = offset else { return Ok(0) };
    let seconds = match offset.as_string() {
        Some(zone) => parse_offset(vm, zone.bytes(vm)).filter(|seconds| seconds.is_whole()),
        None if !is_numeric(vm, offset) => return Err(vm.type_error("expected numeric")),
        None if let Some(days) = offset.as_float() => Fraction::from_f64(vm, days * f64::from(SECONDS_PER_DAY)).ok(),
        None => Some(super::to_rational(vm, offset)?.multiply(vm, Int::small(SECONDS_PER_DAY).into())),
    };
    let rounded = seconds.and_then(|seconds| seconds.round(vm, Rounding::HalfUp).as_small());
    let Some(rounded) = rounded.filter(|seconds| seconds.abs() <= SECONDS_PER_DAY.into()) else {
        return vm.warn_verbose("invalid offset is ignored").map(|()| 0);
    };
    if seconds.is_some_and(|seconds| !seconds.is_whole()) {
        vm.warn_verbose("fraction of offset is ignored")?;
    }
    Ok(rounded as i32)
}
