//! What a stranger publishes. Checksums would stop nearly every mutation, so an input is also read
//! as text, in which a line `=== PATH` begins each file, and packed here.

use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use mcpassay_source::lock::Dependencies;
use mcpassay_source::manifest::Subject;
use mcpassay_source::tree::Reading;
use mcpassay_source::{Tree, container, sbom};
use zip::write::SimpleFileOptions;

use crate::saved;

pub fn archives(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let packed = [Some(gzip(input)), Some(gzip(&tar(&text))), zip(&text)];
    for bytes in packed.iter().flatten().map(Vec::as_slice).chain([input]) {
        for file in read(bytes).iter().flat_map(|tree| &tree.files) {
            let escapes = file.path.split(['/', '\\']).any(|step| step == "..");
            assert!(!escapes && !file.path.starts_with('/'), "{:?}", file.path);
        }
    }
}

/// Manifests and Dockerfiles too, since the manifest decides which lockfile is read.
pub fn lockfiles(input: &[u8]) {
    let Some(tree) = read(&gzip(&tar(&String::from_utf8_lossy(input)))) else { return };
    let subject = Subject::find(&tree, None);
    let dependencies = Dependencies::read(&tree, &subject);
    for package in dependencies.packages.iter().take(20) {
        assert!(tree.get(&package.place(&tree).file).is_some());
    }
    assert!(sbom::cyclonedx(&subject, &dependencies)["components"].is_array());
    container::read(&tree, &subject.home);
}

fn read(archive: &[u8]) -> Option<Tree> {
    Tree::read(&saved("archive", archive), Reading::default()).ok()
}

fn files(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("=== ").skip(1).filter_map(|file| file.split_once('\n'))
}

/// Names are written as they are, which `tar::Builder` would refuse for one that escapes.
fn tar(text: &str) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, content) in files(text) {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name.iter_mut().zip(name.bytes()).for_each(|(to, byte)| *to = byte);
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).expect("room in memory");
    }
    builder.into_inner().expect("room in memory")
}

fn zip(text: &str) -> Option<Vec<u8>> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, content) in files(text) {
        writer.start_file(name, stored).ok()?;
        writer.write_all(content.as_bytes()).ok()?;
    }
    Some(writer.finish().ok()?.into_inner())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("room in memory")
}
