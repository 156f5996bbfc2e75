//! The identities of the character encodings: their names, and whether ASCII text means the same in them.

use std::fmt;

/// An encoding, by its position in `Encoding.list`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Encoding(u8);

#[derive(PartialEq)]
enum Family {
    /// Bytes below 128 that start a character are ASCII.
    Ascii,
    /// Every character takes several bytes.
    Wide,
    /// Known by name only: strings in it are handled as bytes.
    Dummy,
}

impl Encoding {
    pub const BINARY: Self = Self(0);
    pub const UTF_8: Self = Self(1);
    pub const US_ASCII: Self = Self(2);
    pub const UTF_16BE: Self = Self(3);
    pub const UTF_16LE: Self = Self(4);
    pub const UTF_32BE: Self = Self(5);
    pub const UTF_32LE: Self = Self(6);
    pub const UTF_16: Self = Self(7);
    pub const UTF_32: Self = Self(8);
    pub const EUC_JP: Self = Self(10);
    pub const WINDOWS_31J: Self = Self(11);
    pub const SHIFT_JIS: Self = Self(39);
    pub const ISO_8859_1: Self = Self(22);

    pub fn all() -> impl Iterator<Item = Self> {
        (0..TABLE.len() as u8).map(Self)
    }

    /// The encoding with this name or alias, in any letter case.
    pub fn find(name: &[u8]) -> Option<Self> {
        Self::all().find(|encoding| encoding.names().iter().any(|known| known.as_bytes().eq_ignore_ascii_case(name)))
    }

    /// The inverse of [`Self::index`].
    #[inline]
    pub const fn from_index(index: u8) -> Self {
        Self(index)
    }

    #[inline]
    pub const fn index(self) -> u8 {
        self.0
    }

    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    /// The name, followed by the aliases.
    pub fn names(self) -> &'static [&'static str] {
        TABLE[self.0 as usize].1
    }

    #[inline]
    pub fn is_ascii_compatible(self) -> bool {
        self.0 <= Self::US_ASCII.0 || TABLE[self.0 as usize].0 == Family::Ascii
    }

    pub fn is_dummy(self) -> bool {
        TABLE[self.0 as usize].0 == Family::Dummy
    }
}

impl fmt::Debug for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

static TABLE: [(Family, &[&str]); 103] = [
    (Family::Ascii, &["ASCII-8BIT", "BINARY"]),
    (Family::Ascii, &["UTF-8", "CP65001"]),
    (Family::Ascii, &["US-ASCII", "ASCII", "ANSI_X3.4-1968", "646"]),
    (Family::Wide, &["UTF-16BE", "UCS-2BE"]),
    (Family::Wide, &["UTF-16LE"]),
    (Family::Wide, &["UTF-32BE", "UCS-4BE"]),
    (Family::Wide, &["UTF-32LE", "UCS-4LE"]),
    (Family::Dummy, &["UTF-16"]),
    (Family::Dummy, &["UTF-32"]),
    (Family::Ascii, &["UTF8-MAC", "UTF-8-MAC", "UTF-8-HFS"]),
    (Family::Ascii, &["EUC-JP", "eucJP"]),
    (Family::Ascii, &["Windows-31J", "CP932", "csWindows31J", "SJIS", "PCK"]),
    (Family::Ascii, &["Big5"]),
    (Family::Ascii, &["Big5-HKSCS", "Big5-HKSCS:2008"]),
    (Family::Ascii, &["Big5-UAO"]),
    (Family::Ascii, &["CESU-8"]),
    (Family::Ascii, &["CP949"]),
    (Family::Ascii, &["Emacs-Mule"]),
    (Family::Ascii, &["EUC-KR", "eucKR"]),
    (Family::Ascii, &["EUC-TW", "eucTW"]),
    (Family::Ascii, &["GB18030"]),
    (Family::Ascii, &["GBK", "CP936"]),
    (Family::Ascii, &["ISO-8859-1", "ISO8859-1"]),
    (Family::Ascii, &["ISO-8859-2", "ISO8859-2"]),
    (Family::Ascii, &["ISO-8859-3", "ISO8859-3"]),
    (Family::Ascii, &["ISO-8859-4", "ISO8859-4"]),
    (Family::Ascii, &["ISO-8859-5", "ISO8859-5"]),
    (Family::Ascii, &["ISO-8859-6", "ISO8859-6"]),
    (Family::Ascii, &["ISO-8859-7", "ISO8859-7"]),
    (Family::Ascii, &["ISO-8859-8", "ISO8859-8"]),
    (Family::Ascii, &["ISO-8859-9", "ISO8859-9"]),
    (Family::Ascii, &["ISO-8859-10", "ISO8859-10"]),
    (Family::Ascii, &["ISO-8859-11", "ISO8859-11"]),
    (Family::Ascii, &["ISO-8859-13", "ISO8859-13"]),
    (Family::Ascii, &["ISO-8859-14", "ISO8859-14"]),
    (Family::Ascii, &["ISO-8859-15", "ISO8859-15"]),
    (Family::Ascii, &["ISO-8859-16", "ISO8859-16"]),
    (Family::Ascii, &["KOI8-R", "CP878"]),
    (Family::Ascii, &["KOI8-U"]),
    (Family::Ascii, &["Shift_JIS"]),
    (Family::Ascii, &["Windows-1250", "CP1250"]),
    (Family::Ascii, &["Windows-1251", "CP1251"]),
    (Family::Ascii, &["Windows-1252", "CP1252"]),
    (Family::Ascii, &["Windows-1253", "CP1253"]),
    (Family::Ascii, &["Windows-1254", "CP1254"]),
    (Family::Ascii, &["Windows-1257", "CP1257"]),
    (Family::Ascii, &["IBM437", "CP437"]),
    (Family::Ascii, &["IBM720", "CP720"]),
    (Family::Ascii, &["IBM737", "CP737"]),
    (Family::Ascii, &["IBM775", "CP775"]),
    (Family::Ascii, &["CP850", "IBM850"]),
    (Family::Ascii, &["IBM852"]),
    (Family::Ascii, &["CP852"]),
    (Family::Ascii, &["IBM855"]),
    (Family::Ascii, &["CP855"]),
    (Family::Ascii, &["IBM857", "CP857"]),
    (Family::Ascii, &["IBM860", "CP860"]),
    (Family::Ascii, &["IBM861", "CP861"]),
    (Family::Ascii, &["IBM862", "CP862"]),
    (Family::Ascii, &["IBM863", "CP863"]),
    (Family::Ascii, &["IBM864", "CP864"]),
    (Family::Ascii, &["IBM865", "CP865"]),
    (Family::Ascii, &["IBM866", "CP866"]),
    (Family::Ascii, &["IBM869", "CP869"]),
    (Family::Ascii, &["Windows-1258", "CP1258"]),
    (Family::Ascii, &["GB1988"]),
    (Family::Ascii, &["macCentEuro"]),
    (Family::Ascii, &["macCroatian"]),
    (Family::Ascii, &["macCyrillic"]),
    (Family::Ascii, &["macGreek"]),
    (Family::Ascii, &["macIceland"]),
    (Family::Ascii, &["macRoman"]),
    (Family::Ascii, &["macRomania"]),
    (Family::Ascii, &["macThai"]),
    (Family::Ascii, &["macTurkish"]),
    (Family::Ascii, &["macUkraine"]),
    (Family::Ascii, &["CP950"]),
    (Family::Ascii, &["CP951"]),
    (Family::Dummy, &["IBM037", "ebcdic-cp-us"]),
    (Family::Ascii, &["stateless-ISO-2022-JP"]),
    (Family::Ascii, &["eucJP-ms", "euc-jp-ms"]),
    (Family::Ascii, &["CP51932"]),
    (Family::Ascii, &["EUC-JIS-2004", "EUC-JISX0213"]),
    (Family::Ascii, &["GB2312", "EUC-CN", "eucCN"]),
    (Family::Ascii, &["GB12345"]),
    (Family::Dummy, &["ISO-2022-JP", "ISO2022-JP"]),
    (Family::Dummy, &["ISO-2022-JP-2", "ISO2022-JP2"]),
    (Family::Dummy, &["CP50220"]),
    (Family::Dummy, &["CP50221"]),
    (Family::Ascii, &["Windows-1256", "CP1256"]),
    (Family::Ascii, &["Windows-1255", "CP1255"]),
    (Family::Ascii, &["TIS-620"]),
    (Family::Ascii, &["Windows-874", "CP874"]),
    (Family::Ascii, &["MacJapanese", "MacJapan"]),
    (Family::Dummy, &["UTF-7", "CP65000"]),
    (Family::Ascii, &["UTF8-DoCoMo"]),
    (Family::Ascii, &["SJIS-DoCoMo"]),
    (Family::Ascii, &["UTF8-KDDI"]),
    (Family::Ascii, &["SJIS-KDDI"]),
    (Family::Dummy, &["ISO-2022-JP-KDDI"]),
    (Family::Ascii, &["stateless-ISO-2022-JP-KDDI"]),
    (Family::Ascii, &["UTF8-SoftBank"]),
    (Family::Ascii, &["SJIS-SoftBank"]),
];
