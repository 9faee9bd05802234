//! A server under test, running for as long as the test needs it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use super::{bare, testbed};

pub struct TestServer {
    /// The end of a command line that tests it: its URL, or `--` and its command.
    pub target: Vec<String>,
    child: Option<Child>,
}

impl TestServer {
    pub fn stdio<S: AsRef<str>>(command: impl IntoIterator<Item = S>) -> Self {
        let words = command.into_iter().map(|word| word.as_ref().to_owned());
        Self { target: ["--".to_owned()].into_iter().chain(words).collect(), child: None }
    }

    /// Starts a server that prints its URL as its first line.
    pub fn announcing(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut url = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        let served = Self { target: vec![url.trim().to_owned()], child: Some(child) };
        assert!(url.starts_with("http"), "{command:?} did not start");
        served
    }

    /// A testbed on Streamable HTTP that mcpassay itself starts.
    pub fn launched<S: AsRef<str>>(args: &[S]) -> Self {
        let (program, port) = (testbed(), super::outside::free_port());
        let words = [&program, "--port", &port].into_iter().chain(args.iter().map(AsRef::as_ref));
        let mut served = Self::stdio(words);
        served.target.insert(0, format!("http://127.0.0.1:{port}/mcp"));
        served
    }

    pub fn testbed<S: AsRef<str>>(args: &[S]) -> Self {
        let args: Vec<_> = args.iter().map(AsRef::as_ref).collect();
        if args.windows(2).any(|pair| pair[0] == "--transport" && pair[1] != "stdio") {
            Self::announcing(bare(testbed(), &std::env::temp_dir()).args(args))
        } else {
            Self::stdio([testbed().as_str()].into_iter().chain(args))
        }
    }
}

impl Drop for TestServer {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
