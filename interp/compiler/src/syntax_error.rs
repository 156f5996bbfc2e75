//! The messages of parse errors, in the layout that CRuby 4.0 uses: each error under its line, with two lines of context.

use std::io::Write;
use std::ops::Range;

use jrun_bytecode::{CompileError, Encoding};

/// How many bytes of a line are shown after its last error. An error this far into its line also hides the text before it.
const MAX_MARGIN: usize = 30;
const CONTEXT_LINE_COUNT: usize = 2;
/// The report grows with the number of errors times the length of a line. Above this product, it has only the first error.
const MAX_REPORT_SIZE: usize = 1 << 28;

/// The class of the exception that an error raises.
#[derive(Clone, Copy, PartialEq)]
pub enum ErrorLevel {
    Syntax,
    Argument,
    Load,
}

pub struct ParseError<'a> {
    /// Byte offsets in the text.
    pub span: Range<usize>,
    pub level: ErrorLevel,
    pub message: &'a [u8],
}

/// The text that the errors refer to.
pub struct SourceText<'a> {
    pub path: &'a [u8],
    pub text: &'a [u8],
    pub encoding: Encoding,
    pub line_offsets: &'a [usize],
    pub first_line: i32,
}

/// An error, located within its first line.
struct Annotation<'a> {
    line_index: usize,
    columns: Range<usize>,
    message: Option<&'a [u8]>,
}

/// Writes numbered source lines and the annotations under them.
struct Excerpt<'a> {
    source: &'a SourceText<'a>,
    number_width: usize,
    output: &'a mut Vec<u8>,
}

impl SourceText<'_> {
    fn get_line_index(&self, offset: usize) -> usize {
        self.line_offsets.partition_point(|&start| start <= offset) - 1
    }

    fn get_line_number(&self, line_index: usize) -> i32 {
        self.first_line.wrapping_add(line_index as i32)
    }

    fn get_line(&self, line_index: usize) -> &[u8] {
        let end = self.line_offsets.get(line_index + 1).copied().unwrap_or(self.text.len());
        &self.text[self.line_offsets[line_index]..end]
    }

    /// Returns whether the lines of `error` are valid UTF-8. Otherwise they are not quoted.
    fn is_quotable(&self, error: &ParseError<'_>) -> bool {
        let mut line_indices = self.get_line_index(error.span.start)..=self.get_line_index(error.span.end);
        line_indices.all(|line_index| str::from_utf8(self.get_line(line_index)).is_ok())
    }

    /// Returns whether a character starts at `column` of `line`. The columns after its end count as characters.
    fn is_character_start(&self, line: &[u8], column: usize) -> bool {
        self.encoding != Encoding::UTF_8 || line.get(column).is_none_or(|byte| byte & 0xc0 != 0x80)
    }

    fn format_with_location(&self, error: &ParseError<'_>, message: &[u8]) -> Vec<u8> {
        let line_number = self.get_line_number(self.get_line_index(error.span.start));
        [self.path, format!(":{line_number}: ").as_bytes(), message].concat()
    }

    fn annotate<'a>(&self, error: &ParseError<'_>, message: Option<&'a [u8]>) -> Annotation<'a> {
        let line_index = self.get_line_index(error.span.start);
        let line_start = self.line_offsets[line_index];
        let line_end = self.line_offsets.get(line_index + 1).map_or(usize::MAX, |next_start| next_start - 1);
        let start = error.span.start - line_start;
        let end = error.span.end.min(line_end).saturating_sub(line_start);
        Annotation { line_index, columns: start..end.max(start + 1), message }
    }

    fn write_excerpt(&self, output: &mut Vec<u8>, mut annotations: Vec<Annotation<'_>>) {
        // Of two errors at one position, the later one comes first.
        annotations.reverse();
        annotations.sort_by_key(|annotation| (annotation.line_index, annotation.columns.start));
        let widths = annotations.iter().map(|annotation| self.get_line_number(annotation.line_index).to_string().len());
        let number_width = widths.max().unwrap_or(1).min(5);
        let mut excerpt = Excerpt { source: self, number_width, output };
        let groups: Vec<_> = annotations.chunk_by(|first, second| first.line_index == second.line_index).collect();
        let line_count = self.line_offsets.len() - usize::from(self.line_offsets.last() == Some(&self.text.len()));
        let mut next_line_index = 0;
        for (group_index, group) in groups.iter().enumerate() {
            let line_index = group[0].line_index;
            let context_start = line_index.saturating_sub(CONTEXT_LINE_COUNT).max(next_line_index);
            if group_index > 0 && context_start > next_line_index {
                excerpt.write_divider();
            }
            (context_start..line_index).for_each(|context_index| excerpt.write_context_line(context_index));
            excerpt.write_annotated_line(group);
            let limit = groups.get(group_index + 1).map_or(line_count, |next| next[0].line_index);
            next_line_index = limit.min(line_index + 1 + CONTEXT_LINE_COUNT);
            (line_index + 1..next_line_index).for_each(|context_index| excerpt.write_context_line(context_index));
        }
    }

    /// Returns the error to raise for `errors`, or `None` if there are none.
    pub fn create_error(&self, errors: &[ParseError<'_>]) -> Option<CompileError> {
        let first = errors.first()?;
        if let Some(error) = errors.iter().find(|error| error.level != ErrorLevel::Syntax) {
            if error.level == ErrorLevel::Load {
                return Some(CompileError::Load(error.message.to_vec()));
            }
            let mut message = self.format_with_location(error, error.message);
            if self.is_quotable(error) {
                message.push(b'\n');
                self.write_excerpt(&mut message, vec![self.annotate(error, None)]);
            }
            return Some(CompileError::Argument(message));
        }
        let max_line_length = self.text.split(|&byte| byte == b'\n').map(<[u8]>::len).max().unwrap_or(0);
        if errors.len() * max_line_length > MAX_REPORT_SIZE {
            let summary = [b"too many syntax errors to show; the first is: ", first.message].concat();
            return Some(CompileError::Syntax(self.format_with_location(first, &summary)));
        }
        let heading = if errors.len() > 1 { "syntax errors found\n" } else { "syntax error found\n" };
        let mut message = self.format_with_location(first, heading.as_bytes());
        if str::from_utf8(self.text).is_ok() || errors.iter().all(|error| self.is_quotable(error)) {
            let annotations = errors.iter().map(|error| self.annotate(error, Some(error.message)));
            self.write_excerpt(&mut message, annotations.collect());
        } else {
            let lines: Vec<_> = errors.iter().map(|error| self.format_with_location(error, error.message)).collect();
            message.extend(lines.join(&b'\n'));
        }
        Some(CompileError::Syntax(message))
    }
}

impl Excerpt<'_> {
    fn write_prefix(&mut self, marker: char, number: &str) {
        _ = write!(self.output, "{marker} {number:>width$} | ", width = self.number_width);
    }

    fn write_divider(&mut self) {
        _ = writeln!(self.output, "  {}", "~".repeat((self.number_width + 4).min(8)));
    }

    fn write_source_line(&mut self, marker: char, line_index: usize, parts: &[&[u8]]) {
        self.write_prefix(marker, &self.source.get_line_number(line_index).to_string());
        self.output.extend(parts.concat());
        if !self.output.ends_with(b"\n") {
            self.output.push(b'\n');
        }
    }

    fn write_context_line(&mut self, line_index: usize) {
        self.write_source_line(' ', line_index, &[self.source.get_line(line_index)]);
    }

    /// `annotations` are those of one line, from left to right.
    fn write_annotated_line(&mut self, annotations: &[Annotation<'_>]) {
        let source = self.source;
        let line = source.get_line(annotations[0].line_index);
        let start = Some(annotations[0].columns.start).filter(|&start| start >= MAX_MARGIN).unwrap_or(0);
        let limit = annotations.iter().map(|annotation| annotation.columns.end).max().unwrap_or(0) + MAX_MARGIN;
        let is_truncated = limit <= line.len();
        let end = (start..=limit.min(line.len())).rfind(|&column| source.is_character_start(line, column));
        let leading_ellipsis: &[u8] = if start > 0 { b"... " } else { b"" };
        let trailing_ellipsis: &[u8] = if is_truncated { b" ..." } else { b"" };
        let parts = [leading_ellipsis, &line[start..end.unwrap_or(start)], trailing_ellipsis];
        self.write_source_line('>', annotations[0].line_index, &parts);

        let count_characters =
            |columns: Range<usize>| columns.filter(|&column| source.is_character_start(line, column)).count();
        for annotation in annotations {
            let indentation = leading_ellipsis.len() + count_characters(start..annotation.columns.start);
            let underline_length = count_characters(annotation.columns.start + 1..annotation.columns.end);
            self.write_prefix(' ', "");
            _ = write!(self.output, "{}^{}", " ".repeat(indentation), "~".repeat(underline_length));
            if let Some(message) = annotation.message {
                self.output.extend([b" ", message].concat());
            }
            self.output.push(b'\n');
        }
    }
}
