//! What a server sends. However the network cuts it up, it must read the same.

use mcpassay_model::Limits;
use mcpassay_wire::http::{SseEvent, SseParser};
use mcpassay_wire::{Frame, Lines, json};

/// Small enough for a short input to reach.
fn limits() -> Limits {
    Limits { message_size: 2000, depth: 16, ..Limits::default() }
}

fn chunk_size(input: &[u8]) -> usize {
    input.len() % 7 + 1
}

pub fn sse(input: &[u8]) {
    let read = |size| {
        let (mut parser, mut events) = (SseParser::default(), Vec::<SseEvent>::new());
        let ended = (input.chunks(size))
            .try_for_each(|chunk| parser.push(chunk, &limits(), &mut |event| events.push(event)));
        events.extend(ended.is_ok().then(|| parser.finish()).flatten());
        (events, ended.is_ok())
    };
    let whole = read(usize::MAX);
    assert_eq!(whole, read(chunk_size(input)));
    for event in whole.0 {
        assert!(event.data.len() <= limits().message_size);
        assert!(!event.evidence().text.is_empty());
    }
}

pub fn lines(input: &[u8]) {
    let read = |size, pauses: bool| {
        let (mut lines, mut frames) = (Lines::new(limits()), Vec::new());
        let mut emit = |frame| frames.push(checked(&frame));
        let ended = input.chunks(size).try_for_each(|chunk| {
            lines.push(chunk, &mut emit).inspect(|()| _ = pauses && lines.flush(false, &mut emit))
        });
        if ended.is_ok() {
            lines.flush(true, &mut emit);
            assert!(!lines.is_waiting());
        }
        frames
    };
    assert_eq!(read(usize::MAX, false), read(chunk_size(input), false));
    read(chunk_size(input) * 9, true);
}

/// Our bounded parser must take whatever `serde_json` takes, and find each member again.
fn checked(frame: &Frame) -> String {
    let (Frame::Message(raw, ..) | Frame::Buried(raw, _) | Frame::Stray(raw, _)) = frame;
    let ours = json::parse(raw, &limits());
    match (&ours, serde_json::from_slice::<serde_json::Value>(raw)) {
        (Ok(ours), Ok(theirs)) if ours.cut.is_none() => {
            assert_eq!(ours.value, theirs);
            for key in theirs.as_object().into_iter().flat_map(|members| members.keys()) {
                let place = json::locate(raw, &json::pointer("", key));
                assert!(place.is_some_and(|place| place.end <= raw.len()));
            }
        }
        (Err(error), theirs) => assert!(theirs.is_err() && error.offset <= raw.len()),
        _ => {}
    }
    format!("{frame:?}")
}
