//! The examples in the manual are programs that the tests run.

use std::fs::read_to_string;
use std::path::Path;

#[test]
fn every_example_of_boxing_is_a_test_program_with_its_output() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = read_to_string(root.join("docs/boxing.md")).unwrap();
    let files = std::fs::read_dir(root.join("tests/programs/boxing")).unwrap().map(|entry| entry.unwrap().path());
    let programs: Vec<_> = files.filter(|path| path.extension() == Some("rb".as_ref())).collect();
    assert_eq!(page.matches("```ruby").count(), programs.len());
    for program in programs {
        let [source, output] = [&program, &program.with_extension("out")].map(|path| read_to_string(path).unwrap());
        let example = format!("```ruby\n{source}```\n\nThis prints `{}`.", output.trim_end());
        assert!(page.contains(&example), "{}", program.display());
    }
}

#[test]
fn the_example_of_explain_boxing_is_what_it_prints() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_jrun"));
    let output =
        command.arg("--explain-boxing").arg(root.join("tests/programs/boxing/heap_record.rb")).output().unwrap();
    let example = format!("```text\n{}```", String::from_utf8_lossy(&output.stdout));
    assert!(read_to_string(root.join("docs/boxing.md")).unwrap().contains(&example), "{example}");
}
