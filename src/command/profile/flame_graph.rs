//! The profile as a flame graph, coloured by tier.

use std::io;
use std::path::Path;

use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap};
use inferno::flamegraph::{Options, TextTruncateDirection, from_lines};
use jrun_vm::profile::{Report, Routine, Tier};

use super::{routine_text, tier_name};

fn colour(tier: Tier) -> Color {
    match tier {
        Tier::Interpreted => Color::new(240, 150, 120),
        Tier::Compiled => Color::new(120, 205, 120),
        Tier::Inlined => Color::new(130, 215, 215),
        Tier::Native => Color::new(235, 215, 110),
        Tier::Runtime => Color::new(190, 190, 190),
    }
}

/// With no folders, for room, and no `;`, which would end the frame.
fn label(routine: &Routine, tier: Tier) -> String {
    let mut routine = routine.clone();
    if let Some(place) = &mut routine.place {
        place.path = Path::new(&place.path).file_name().unwrap_or_default().to_string_lossy().into_owned();
    }
    format!("{} [{}]", routine_text(&routine).replace(';', "\\x3b"), tier_name(tier))
}

pub fn draw(report: &Report) -> io::Result<Vec<u8>> {
    let mut palette = PaletteMap::default();
    // The frame under all the others has no name.
    palette.insert("", colour(Tier::Runtime));
    let mut lines = Vec::new();
    for (stack, count) in report.stacks.iter().filter(|stack| !stack.0.is_empty()) {
        let labels: Vec<_> = stack.iter().map(|&(routine, tier)| label(&report.routines[routine], tier)).collect();
        lines.push(format!("{} {count}", labels.join(";")));
        labels.into_iter().zip(stack).for_each(|(label, frame)| _ = palette.insert(label, colour(frame.1)));
    }
    if lines.is_empty() {
        lines.push("(the program ended before the first sample) 1".to_owned());
    }
    let mut options = Options::default();
    options.title = "jrun profile".to_owned();
    options.subtitle =
        Some("green: compiled, blue: inlined, red: interpreted, yellow: native, grey: the runtime".to_owned());
    options.bgcolors = Some(BackgroundColor::Flat(Color::new(255, 255, 255)));
    options.palette_map = Some(&mut palette);
    options.text_truncate_direction = TextTruncateDirection::Right;
    let mut picture = Vec::new();
    from_lines(&mut options, lines.iter().map(String::as_str), &mut picture).map(|()| picture)
}
