use std::io::Write;
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use mcpassay_source::Tree;
use mcpassay_source::manifest::Subject;
use mcpassay_source::tree::Reading;

use crate::{folder, paths, tree};

fn read_archive(bytes: &[u8]) -> Result<Tree, String> {
    let folder = folder(&[]);
    std::fs::write(folder.path().join("archive"), bytes).unwrap();
    Tree::read(&folder.path().join("archive"), Reading::default())
}

fn zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        writer.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// The headers are written by hand, since a tar library refuses to write a bad one.
fn tarball(entries: &[(&str, tar::EntryType, u64, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (name, kind, size, text) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(*kind);
        header.set_size(*size);
        header.set_cksum();
        builder.append(&header, text.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

#[test]
fn ignore_files_are_honoured_at_every_depth() {
    let tree = tree(&[
        (".gitignore", "\u{feff}*.log\r\n!keep.log\r\ndist/\r\n"),
        ("a.log", ""),
        ("keep.log", ""),
        ("dist/a.js", ""),
        ("src/.gitignore", "local.js"),
        ("src/local.js", ""),
        ("local.js", ""),
        ("node_modules/a/index.js", ""),
        ("env/pyvenv.cfg", ""),
    ]);
    assert_eq!(paths(&tree), [".gitignore", "keep.log", "local.js", "src/.gitignore"]);
}

#[cfg(unix)]
#[test]
fn links_and_pipes_are_never_opened() {
    let (outside, folder) = (folder(&[("secret.txt", "x")]), folder(&[("a.js", "")]));
    std::os::unix::fs::symlink(outside.path(), folder.path().join("out")).unwrap();
    std::os::unix::fs::symlink(outside.path().join("secret.txt"), folder.path().join("README"))
        .unwrap();
    assert!(
        Command::new("mkfifo").arg(folder.path().join(".gitignore")).status().unwrap().success()
    );
    let tree = Tree::read(folder.path(), Reading::default()).unwrap();
    assert_eq!(paths(&tree), ["a.js"]);
    assert_eq!(tree.skipped, [".gitignore", "README", "out"]);
}

#[test]
fn git_gives_the_remote_the_tags_and_files_that_were_committed_before_they_were_ignored() {
    let folder = folder(&[(".env", "A=1"), ("b.env", "")]);
    let git = |words: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]);
        assert!(
            git.args(words.split(' '))
                .current_dir(folder.path())
                .output()
                .unwrap()
                .status
                .success()
        );
    };
    let steps = [
        "init",
        "add .env",
        "commit -m a",
        "tag -a v1.0.0 -m a",
        "pack-refs --all",
        "tag -a v1.1.0 -m b",
    ];
    steps.into_iter().for_each(git);
    git("remote add origin https://me:hunter22@git.example.com/a/b.git");
    std::fs::write(folder.path().join(".gitignore"), "*.env").unwrap();
    let tree = Tree::read(folder.path(), Reading::default()).unwrap();
    assert_eq!(paths(&tree), [".env", ".gitignore"]);
    let repository = tree.repository.unwrap();
    assert_eq!(repository.remote.as_deref(), Some("https://git.example.com/a/b"));
    let head = repository.head.unwrap();
    assert_eq!(
        Vec::from_iter(repository.tags),
        ["v1.0.0", "v1.1.0"].map(|tag| (tag.to_owned(), head.clone()))
    );
}

#[test]
fn a_tarball_and_a_wheel_are_published_packages() {
    let manifest = r#"{"name": "a", "version": "1.0.0"}"#;
    let npm = read_archive(&tarball(&[
        ("package/package.json", tar::EntryType::Regular, manifest.len() as u64, manifest),
        ("package/link", tar::EntryType::Symlink, 0, ""),
    ]));
    let npm = npm.unwrap();
    assert!(npm.is_published);
    assert_eq!(paths(&npm), ["package.json"]);

    let metadata = b"Name: b\r\nVersion: 2.0.0\r\nAuthor: Shop\r\nRequires-Dist: MCP[cli] (>=1.2)\r\nRequires-Dist: pytest; extra == 'dev'\r\n\r\nHello";
    let wheel =
        read_archive(&zip(&[("b/a.py", b""), ("b-2.0.0.dist-info/METADATA", metadata)])).unwrap();
    let subject = Subject::find(&wheel, None);
    assert!(wheel.is_published);
    assert_eq!(subject.version().unwrap().place.line, Some(2));
    let requirements: Vec<_> = subject.requirements().map(|it| (&*it.name, &*it.range)).collect();
    assert_eq!(requirements, [("mcp", ">=1.2")]);
}

#[test]
fn bombs_escaping_paths_and_damage_are_rejected() {
    let refusal = |bytes: &[u8]| read_archive(bytes).err().unwrap();
    for name in ["../a", "/etc/a", "a/../../b", "..\\a", "C:/a"] {
        assert!(refusal(&zip(&[(name, b"")])).contains("escapes"), "{name}");
        assert!(
            refusal(&tarball(&[(name, tar::EntryType::Regular, 0, "")])).contains("escapes"),
            "{name}"
        );
    }
    assert!(refusal(&tarball(&[("a", tar::EntryType::Regular, 1 << 32, "")])).contains("bomb"));
    // The central directory gives each entry's size 24 bytes after its signature.
    let with_size = |size: u32| {
        let mut bytes = zip(&[("a", &[b'a'; 5000])]);
        let at = bytes.windows(4).position(|it| it == b"PK\x01\x02").unwrap() + 24;
        bytes[at..at + 4].copy_from_slice(&size.to_le_bytes());
        bytes
    };
    assert!(refusal(&with_size(1 << 30)).contains("bomb"));
    assert!(refusal(&with_size(10)).contains("damaged"));
    assert!(refusal(&zip(&[("a", b"a")])[..40]).contains("damaged"));
    assert!(refusal(b"hello").contains("not a folder"));
}

#[test]
fn a_package_of_a_monorepo_is_found_from_the_top_and_inherits_from_it() {
    let folder = folder(&[
        (
            "Cargo.toml",
            "[workspace.package]\nversion = \"3.1.0\"\nrepository = \"https://github.com/shop/tools\"\n[workspace.dependencies]\nrmcp = \"3\"",
        ),
        ("LICENSE", "MIT License\n\nCopyright (c) 2026 Shop Ltd"),
        ("crates/util/Cargo.toml", "[package]\nname = \"util\""),
        (
            "crates/server/Cargo.toml",
            "[package]\nname = \"server\"\nversion.workspace = true\nrepository.workspace = true\n[dependencies]\nrmcp.workspace = true",
        ),
    ]);
    for start in ["", "crates/server"] {
        let tree = Tree::read(&folder.path().join(start), Reading::default()).unwrap();
        let subject = Subject::find(&tree, None);
        assert_eq!(subject.name(), Some("server"), "{start}");
        assert_eq!(subject.version().unwrap().value, "3.1.0");
        assert_eq!(subject.repository.unwrap().value, "https://github.com/shop/tools");
        assert_eq!(subject.publisher.unwrap().value, "Shop Ltd");
        assert!(subject.licence.is_some());
    }
}

#[test]
fn a_folder_that_its_repository_ignores_inherits_nothing() {
    let folder = folder(&[
        (".git/HEAD", ""),
        (".gitignore", "tmp\n*.js"),
        ("LICENSE", "MIT"),
        ("tmp/a/a.js", ""),
    ]);
    let tree = Tree::read(&folder.path().join("tmp/a"), Reading::default()).unwrap();
    assert_eq!(paths(&tree), ["a.js"]);
    assert!(tree.above.is_empty() && tree.repository.is_none());
}
