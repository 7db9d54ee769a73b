//! Making and reading test data, also with other people's programs.

use std::io::{Read, Write};
use std::process::{Command, Output, Stdio};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
pub fn gunzip(compressed: impl AsRef<[u8]>) -> Vec<u8> {
    let mut content = Vec::new();
    MultiGzDecoder::new(compressed.as_ref())
        .read_to_end(&mut content)
        .unwrap();
    content
}

#[track_caller]
pub fn unhex(digits: &str) -> Vec<u8> {
    let byte = |start| u8::from_str_radix(&digits[start..start + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}

/// What a shell command, such as `zstd -d`, prints for this input. It must succeed.
#[track_caller]
pub fn pipe(command: &str, input: impl AsRef<[u8]>) -> Vec<u8> {
    succeed(Command::new("sh").args(["-c", command]), input.as_ref())
}

/// What a Python program, which may import pyarrow and the other peers, prints for this input. It must succeed.
#[track_caller]
pub fn python(program: &str, input: impl AsRef<[u8]>) -> Vec<u8> {
    let python = bucket_rig::tools::python().unwrap();
    succeed(Command::new(python).args(["-c", program]), input.as_ref())
}

/// The files that a Python program gives to `put(key, content)`, with their keys.
#[track_caller]
pub fn python_files(program: &str) -> Vec<(String, Vec<u8>)> {
    const PUT: &str = "
import sys
def put(key, content):
    sys.stdout.buffer.write(b'%s %d\\n%s' % (key.encode(), len(content), content))
";
    let output = python(&format!("{PUT}{program}"), "");
    let (mut rest, mut files) = (&output[..], Vec::new());
    while let Some(end) = rest.iter().position(|&byte| byte == b'\n') {
        let (key, size) = str::from_utf8(&rest[..end])
            .unwrap()
            .rsplit_once(' ')
            .unwrap();
        let content;
        (content, rest) = rest[end + 1..].split_at(size.parse().unwrap());
        files.push((key.to_owned(), content.to_vec()));
    }
    files
}

#[track_caller]
pub(crate) fn succeed(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let Output {
        status,
        stdout,
        stderr,
    } = feed(command, input);
    let complaint = String::from_utf8_lossy(&stderr);
    assert!(
        status.success(),
        "{command:?} failed: {status}\n{complaint}"
    );
    stdout
}

fn feed(command: &mut Command, input: &[u8]) -> Output {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command
        .spawn()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        // A program that stops reading early reports why by its status.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    })
}
