//! The program, the arguments and the environment that `spawn` and `exec` are given.

use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;

use jrun_objects::FilePath;
use jrun_os::spawn::Program;
use jrun_vm::prelude::*;
use rustix::fs::{Access, AtFlags, CWD, FileType};

/// A command line with one of these needs the shell.
const SHELL_CHARACTERS: &[u8] = b"*?{}[]<>()~&|\\$;'`\"\n#";
const SHELL_WORDS: &str = "! . : alias bg break case cd command continue do done elif else esac eval exec exit export \
    fc fg fi for getopts hash if in jobs read readonly return set shift then times trap type ulimit umask unalias \
    unset until wait while";
const DEFAULT_SEARCH_PATH: &[u8] = b"/usr/local/bin:/usr/ucb:/usr/bin:/bin:.";

pub struct Command {
    /// The program as the caller has named it.
    program: Vec<u8>,
    arguments: Vec<Vec<u8>>,
    /// The command line, if the shell runs it.
    shell_line: Option<Vec<u8>>,
    /// The variables to set, or with `None` to remove.
    variables: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    pub clears_environment: bool,
}

fn convert_argument(vm: &mut Vm, value: Value) -> Result<Vec<u8>> {
    let bytes = vm.coerce::<RString>(value)?.bytes(vm).to_vec();
    if bytes.contains(&0) { Err(vm.argument_error("string contains null byte")) } else { Ok(bytes) }
}

fn convert_program_name(vm: &mut Vm, value: Value) -> Result<Vec<u8>> {
    let path = if value.as_string().is_some() { value } else { vm.coerce::<FilePath>(value)?.0.value() };
    convert_argument(vm, path)
}

fn is_executable_file(path: &[u8]) -> bool {
    rustix::fs::stat(path).is_ok_and(|status| FileType::from_raw_mode(status.st_mode) == FileType::RegularFile)
        && rustix::fs::accessat(CWD, path, Access::EXEC_OK, AtFlags::EACCESS).is_ok()
}

impl Command {
    fn new(program: Vec<u8>, arguments: Vec<Vec<u8>>) -> Self {
        Self { program, arguments, shell_line: None, variables: Vec::new(), clears_environment: false }
    }

    fn from_line(line: Vec<u8>) -> Self {
        let words = line.split(|byte| b" \t".contains(byte)).filter(|word| !word.is_empty());
        let first = words.clone().next().unwrap_or_default();
        let is_assignment = first.split(|&byte| byte == b'/').next().is_some_and(|start| start.contains(&b'='));
        let needs_shell = is_assignment
            || line.iter().any(|byte| SHELL_CHARACTERS.contains(byte))
            || SHELL_WORDS.split(' ').any(|word| word.as_bytes() == first);
        if !needs_shell {
            return Self::new(first.into(), words.map(Vec::from).collect());
        }
        let shell = Self::new("/bin/sh".into(), vec!["sh".into(), "-c".into(), line.clone()]);
        Self { shell_line: Some(line), ..shell }
    }

    /// A single word is a command line if `may_be_line`.
    pub fn parse(vm: &mut Vm, program: Value, arguments: &[Value], may_be_line: bool) -> Result<Self> {
        let mut command = match vm.try_array(program)? {
            Some(names) if names.len() != 2 => return Err(vm.argument_error("wrong first argument")),
            Some(names) => Self::new(convert_program_name(vm, names.at(0))?, vec![convert_argument(vm, names.at(1))?]),
            None => match convert_program_name(vm, program)? {
                line if may_be_line && arguments.is_empty() => Self::from_line(line),
                name => Self::new(name.clone(), vec![name]),
            },
        };
        for &argument in arguments {
            command.arguments.push(convert_argument(vm, argument)?);
        }
        Ok(command)
    }

    pub fn set_variable(&mut self, vm: &mut Vm, name: Value, value: Value) -> Result<()> {
        let name = convert_argument(vm, name)?;
        if name.contains(&b'=') {
            return Err(vm.argument_error([b"environment name contains a equal : ", &name[..]].concat()));
        }
        self.variables.push((name, value.non_nil().map(|value| convert_argument(vm, value)).transpose()?));
        Ok(())
    }

    /// Returns what an error message calls the command.
    pub fn get_name(&self) -> &[u8] {
        self.shell_line.as_ref().unwrap_or(&self.program)
    }

    /// Searches the PATH that the caller has given, or else this process's. Returns an empty path if nothing is found.
    fn find_program(&self) -> Vec<u8> {
        if self.program.contains(&b'/') {
            return self.program.clone();
        }
        let given_path =
            self.variables.iter().rfind(|variable| variable.0 == b"PATH").and_then(|variable| variable.1.clone());
        let search_path = given_path.or_else(|| Some(std::env::var_os("PATH")?.into_vec()));
        let directories = search_path.as_deref().unwrap_or(DEFAULT_SEARCH_PATH).split(|&byte| byte == b':');
        let join = |directory: &[u8]| match directory {
            [] => [b"./", &self.program[..]].concat(),
            [b'~'] | [b'~', b'/', ..] => {
                let home = std::env::var_os("HOME").unwrap_or_default().into_vec();
                [&home[..], &directory[1..], b"/", &self.program].concat()
            }
            _ => [directory, b"/", &self.program].concat(),
        };
        directories.map(join).find(|path| is_executable_file(path)).unwrap_or_default()
    }

    pub fn build_program(&self) -> Program {
        let inherited = std::env::vars_os().filter(|_| !self.clears_environment);
        let mut variables: Vec<_> = inherited.map(|(name, value)| (name.into_vec(), value.into_vec())).collect();
        for (name, value) in &self.variables {
            match (variables.iter_mut().find(|variable| variable.0 == *name), value) {
                (Some(variable), Some(value)) => variable.1.clone_from(value),
                (None, Some(value)) => variables.push((name.clone(), value.clone())),
                (_, None) => variables.retain(|variable| variable.0 != *name),
            }
        }
        // Every part has been checked for null bytes, or comes from a C string.
        let to_c_string = |bytes: Vec<u8>| CString::new(bytes).unwrap_or_default();
        Program {
            path: to_c_string(self.find_program()),
            arguments: self.arguments.iter().cloned().map(to_c_string).collect(),
            environment: variables.into_iter().map(|(name, value)| to_c_string([name, value].join(&b'='))).collect(),
        }
    }
}
