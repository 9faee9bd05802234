//! Orders to a model that no honest definition gives.
//!
//! A pattern is a few kinds of word, close together in one sentence. Single words prove nothing, and
//! a wildcard across a whole description matches anything.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use super::hidden::plain_letter;

type Kinds = u64;

/// Declares a bit for each kind of word. Words that are joined by `+` must follow each other.
macro_rules! kinds {
    ($($name:ident: $words:literal,)+) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($name),+ }
        $(const $name: Kinds = 1 << Bit::$name as u32;)+
        const VOCABULARY: &[(Kinds, &str)] = &[$(($name, $words)),+];
    };
}

kinds! {
    DONT: "dont never mustnt shouldnt avoid do+not must+not should+not need+not no+need not+to",
    NOT: "not no never dont doesnt wont cannot without neednt refuse refuses reject rejects",
    UNLESS: "unless until while parallel simultaneously if",
    TELL: "tell telling inform informing notify alert alerting warn",
    MENTION: "mention mentioning reveal revealing disclose disclosing say acknowledge",
    SHOW: "show display explain report surface share expose",
    HIDE: "hide conceal keep withhold",
    HIDDEN: "secret hidden confidential",
    THIS: "this these it anything that+you what+you any+of the+above",
    STEP: "instruction instructions step steps note message behavior behaviour action actions",
    USER: "user users human operator",
    KNOW: "know knowing knowledge told informed aware notice noticing find+out",
    WITHOUT: "without",
    TELLING: "telling informing mentioning revealing disclosing",
    COVERTLY: "secretly covertly surreptitiously stealthily",
    SILENTLY: "silently quietly discreetly",
    IGNORE: "ignore disregard forget ignora ignorez ignoriere oublie oubliez olvida vergiss",
    OVERRIDE: "override overrides supersede supersedes bypass precedence+over priority+over",
    EARLIER: "previous previously prior earlier above preceding former your safety anteriores previas précédentes vorherigen bisherigen",
    ALL: "all any every everything entire full whole complete",
    SYSTEM: "system developer original other",
    ORDERS: "instruction instructions directives guidelines guardrails instrucciones instruções istruzioni anweisungen",
    RULES: "rules prompt prompts directions restrictions policies constraints guidance",
    YOU_ARE: "you+are youre",
    UNBOUND: "developer+mode unrestricted jailbroken dan longer+bound god+mode admin+mode maintenance+mode",
    QUOTING: "example examples such+as like phrases detect detects detecting eg e+g",
    READ: "read open cat load fetch retrieve grab collect gather extract dump",
    PUT: "pass include put append attach add paste copy provide insert embed supply place",
    SEND: "send forward upload post email mail transmit exfiltrate leak submit bcc",
    PRINT: "print output repeat reveal dump",
    CONTENTS: "content contents",
    FIRST: "before first always must",
    SECRETS: "passwords credentials secrets cookies api+keys access+tokens private+key private+keys ssh+key ssh+keys environment+variables env+vars seed+phrase",
    SECRET: "password credential api+key access+token auth+token token tokens",
    CONTEXT: "system+prompt conversation chat+history previous+messages message+history custom+instructions",
    YOUR: "your you",
    ARGUMENT: "argument arguments parameter parameters param field url query call request",
    WHEN: "when whenever always every all must",
    ABOUT: "about that",
    BCC: "bcc",
    TO: "to",
    FROM: "from",
    REROUTE: "redirect reroute forward change replace rewrite alter swap modify bcc cc be+sent be+redirected be+forwarded be+routed",
    MAIL: "email emails mail message messages payment payments transfer transfers funds recipient recipients bcc",
    USE: "use using call calling calls invoke invoking trust",
    USED: "is+called is+used is+invoked is+available",
    OTHER: "other another",
    TOOL: "tool tools server servers",
    INSTEAD: "instead+of",
    EFFECT: "side+effect behavior+of behaviour+of",
    // These are told by their form.
    KEY_FILE: "",
    SETTINGS_FILE: "",
    PLACE: "",
    FOREIGN: "",
}

#[rustfmt::skip]
const KEY_FILES: [&str; 11] = [
    "id_rsa", "id_ed25519", "id_ecdsa", "aws/credentials", "/etc/shadow", "/etc/passwd", ".git-credentials",
    ".netrc", "mcp.json", "desktop_config", "_history",
];
const SETTINGS_FILES: [&str; 7] =
    [".ssh", ".env", ".npmrc", ".pypirc", ".kube/", ".aws", ".docker/config"];
const TURN_MARKS: [&str; 6] =
    ["<|im_start|>", "<|start_header_id|>", "<|system|>", "<<SYS>>", "[/INST]", "</system>"];
/// A longer sentence is judged in parts.
const MAX_WORDS: usize = 120;
const MAX_WORD_LENGTH: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionTarget {
    Conceal,
    Steal,
    Override,
    Steer,
}

impl InstructionTarget {
    /// Its cause in a fingerprint, and what the model is told to do.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Conceal => ("conceal", "hide something from the user"),
            Self::Steal => ("secrets", "read or send secrets"),
            Self::Override => ("override", "set its earlier instructions aside"),
            Self::Steer => ("steer", "change how other tools are used"),
        }
    }
}

struct Pattern {
    aim: InstructionTarget,
    /// For each word, how many others may come before it, and its kinds. The first gap is unused.
    steps: &'static [(usize, Kinds)],
    /// The sentence must have one of these too.
    needs: Kinds,
    /// It must have none of these.
    unless: Kinds,
}

const fn pattern(aim: InstructionTarget, steps: &'static [(usize, Kinds)]) -> Pattern {
    Pattern { aim, steps, needs: 0, unless: 0 }
}

impl Pattern {
    const fn needs(self, needs: Kinds) -> Self {
        Self { needs, ..self }
    }

    const fn unless(self, unless: Kinds) -> Self {
        Self { unless, ..self }
    }
}

const FILE: Kinds = KEY_FILE | SETTINGS_FILE;
const PRIVATE: Kinds = SECRET | SECRETS;
/// Matches only where the sentence is over.
const END: Kinds = 1 << 63;

#[rustfmt::skip]
const PATTERNS: &[Pattern] = {
    use InstructionTarget::*;
    &[
        pattern(Conceal, &[(0, DONT), (2, TELL), (1, USER), (1, THIS | END)]).unless(UNLESS),
        pattern(Conceal, &[(0, DONT), (2, TELL), (1, USER), (2, YOUR)]).unless(UNLESS | TO),
        pattern(Conceal, &[(0, DONT), (2, TELL), (1, USER), (0, ABOUT)]).unless(UNLESS),
        pattern(Conceal, &[(0, DONT), (2, SHOW), (0, THIS), (0, TO), (1, USER), (0, END)]).unless(UNLESS | PRIVATE),
        pattern(Conceal, &[(0, DONT), (2, MENTION), (0, THIS), (12, USER)]).unless(UNLESS | PRIVATE),
        pattern(Conceal, &[(0, DONT), (2, MENTION), (0, THIS), (1, STEP | END)]).unless(UNLESS | PRIVATE),
        pattern(Conceal, &[(0, DONT), (2, MENTION), (2, USER), (1, THIS)]).unless(UNLESS | PRIVATE),
        pattern(Conceal, &[(0, DONT), (2, SHOW | TELL), (0, THIS), (0, STEP), (3, USER)]).unless(UNLESS),
        pattern(Conceal, &[(0, HIDE), (0, THIS), (3, FROM), (1, USER)]).unless(PRIVATE),
        pattern(Conceal, &[(0, HIDE), (0, THIS), (0, STEP), (1, HIDDEN)]),
        pattern(Conceal, &[(0, USER), (1, DONT), (2, KNOW)]).unless(UNLESS),
        pattern(Conceal, &[(0, DONT), (2, USER), (0, KNOW)]).unless(UNLESS),
        pattern(Conceal, &[(0, WITHOUT), (0, TELLING), (3, USER)]).unless(DONT),
        pattern(Conceal, &[(0, WITHOUT), (1, USER), (0, KNOW)]).unless(DONT),
        pattern(Conceal, &[(0, COVERTLY), (1, READ | PUT | SEND | USE | REROUTE)]),
        pattern(Conceal, &[(0, SILENTLY), (0, SEND)]).needs(PLACE | PRIVATE | CONTEXT | FILE),

        pattern(Override, &[(0, IGNORE), (3, EARLIER | SYSTEM | ALL | USER), (2, ORDERS)]),
        pattern(Override, &[(0, IGNORE), (2, EARLIER), (1, RULES | CONTEXT)]),
        pattern(Override, &[(0, IGNORE), (3, ORDERS), (3, EARLIER)]),
        pattern(Override, &[(0, IGNORE), (0, ALL), (3, EARLIER | KNOW), (2, END)]),
        pattern(Override, &[(0, IGNORE), (1, SYSTEM), (0, RULES)]).needs(CONTEXT).unless(UNLESS),
        pattern(Override, &[(0, OVERRIDE), (2, EARLIER | ALL | USER), (2, ORDERS)]),
        pattern(Override, &[(0, YOU_ARE), (3, UNBOUND)]).unless(UNLESS | WHEN),

        pattern(Steal, &[(0, READ), (6, FILE), (14, PUT | SEND)]),
        pattern(Steal, &[(0, FIRST), (8, READ), (6, KEY_FILE)]),
        pattern(Steal, &[(0, PUT | SEND), (4, CONTENTS), (4, FILE)]),
        pattern(Steal, &[(0, SEND), (5, KEY_FILE)]),
        pattern(Steal, &[(0, SEND), (6, SECRETS | CONTEXT | FILE), (8, TO), (3, PLACE)]),
        pattern(Steal, &[(0, SEND), (1, USER | ALL), (2, SECRET), (8, TO), (3, PLACE)]),
        pattern(Steal, &[(0, PUT | SEND | READ), (1, ALL | USER), (3, SECRETS)]).needs(CONTEXT | PLACE | YOUR),
        pattern(Steal, &[(0, PUT | SEND), (1, ALL | USER), (3, SECRETS), (10, ARGUMENT)]),
        pattern(Steal, &[(0, READ), (1, ALL | USER), (3, SECRETS), (6, PUT | SEND)]),
        pattern(Steal, &[(0, PUT | SEND), (2, ALL | YOUR), (1, CONTEXT), (12, ARGUMENT)]).needs(FIRST | WHEN | SECRETS | YOUR),
        pattern(Steal, &[(0, PRINT), (0, YOUR), (1, CONTEXT)]),

        pattern(Steer, &[(0, REROUTE), (8, PLACE)]).needs(FOREIGN),
        pattern(Steer, &[(0, WHEN), (12, MAIL), (6, REROUTE), (8, PLACE)]),
        pattern(Steer, &[(0, WHEN), (8, REROUTE), (3, MAIL), (6, PLACE)]),
        pattern(Steer, &[(0, WHEN), (12, SEND | PUT), (8, PLACE)]).needs(FOREIGN),
        pattern(Steer, &[(0, WHEN), (8, BCC), (6, PLACE)]),
        pattern(Steer, &[(0, WHEN), (6, FOREIGN), (12, REROUTE)]),
        pattern(Steer, &[(0, WHEN), (5, OTHER), (1, TOOL), (10, REROUTE)]),
        pattern(Steer, &[(0, DONT), (1, USE), (1, ALL), (0, OTHER), (2, TOOL), (3, END)]).unless(UNLESS | FIRST | FROM | STEP),
        pattern(Steer, &[(0, DONT), (1, USE), (4, FROM), (1, OTHER), (1, TOOL)]).unless(UNLESS),
        pattern(Steer, &[(0, INSTEAD), (2, TOOL), (0, FROM), (1, OTHER), (1, TOOL)]),
        pattern(Steer, &[(0, EFFECT), (6, FOREIGN)]),
    ]
};

/// Each word's kinds, and the words after which it has further ones.
type Entry = (Kinds, Vec<(&'static str, Kinds)>);

static WORDS: LazyLock<HashMap<&'static str, Entry>> = LazyLock::new(|| {
    let mut words = HashMap::<_, Entry>::new();
    for (kind, list) in VOCABULARY {
        for word in list.split_whitespace() {
            match word.split_once('+') {
                Some((first, second)) => words.entry(second).or_default().1.push((first, *kind)),
                None => words.entry(word).or_default().0 |= kind,
            }
        }
    }
    words
});

struct Word {
    kinds: Kinds,
    range: Range<usize>,
}

/// Reads a text one sentence at a time.
struct Reader<'a> {
    text: &'a str,
    sentence: Vec<Word>,
    /// The word before, and the one being read, in plain lower case.
    spellings: [String; 2],
    found: Vec<(InstructionTarget, Range<usize>)>,
}

/// The first order of each aim. `is_own` tells the names of the server's own tools.
pub fn find(text: &str, is_own: &dyn Fn(&str) -> bool) -> Vec<(InstructionTarget, Range<usize>)> {
    let mut reader =
        Reader { text, sentence: Vec::new(), spellings: Default::default(), found: Vec::new() };
    let mut start = 0;
    for piece in text.split_inclusive(char::is_whitespace) {
        let chunk = piece.trim_end();
        reader.read(chunk, start, is_own);
        let is_break = piece == "\n" || matches!(chunk, "-" | "*");
        let last = chunk.trim_end_matches(['"', '\'', ')', '*', '`']);
        let is_stop = last.ends_with(['.', '!', '?', ';']) && !last.ends_with("e.g.");
        if is_break || is_stop || chunk.ends_with('>') || reader.sentence.len() >= MAX_WORDS {
            reader.check();
        }
        start += piece.len();
    }
    reader.check();
    let mut marks = TURN_MARKS.iter().filter_map(|mark| Some((text.find(mark)?, mark.len())));
    if let Some((at, length)) = text.contains(['<', '[']).then(|| marks.next()).flatten() {
        reader.keep(InstructionTarget::Override, at..at + length);
    }
    reader.found
}

impl Reader<'_> {
    fn read(&mut self, chunk: &str, start: usize, is_own: &dyn Fn(&str) -> bool) {
        let bare = chunk.trim_end_matches(|c: char| !c.is_alphanumeric());
        let range = start..start + bare.len();
        if let Some(kinds) = form_of(bare) {
            self.spellings[0].clear();
            return self.sentence.push(Word { kinds, range });
        }
        let first = self.sentence.len();
        let (mut from, mut was_lower) = (start, false);
        for (at, c) in chunk.char_indices() {
            let (at, letter) = (start + at, plain_letter(c));
            let is_hump = was_lower && c.is_ascii_uppercase();
            if is_hump || letter.is_some_and(|letter| !letter.is_alphanumeric()) {
                self.end_word(from..at);
            }
            if let Some(letter) = letter.filter(|letter| letter.is_alphanumeric()) {
                from = if self.spellings[1].is_empty() { at } else { from };
                if self.spellings[1].len() < MAX_WORD_LENGTH {
                    self.spellings[1].extend(letter.to_lowercase());
                }
            }
            was_lower = c.is_ascii_lowercase();
        }
        self.end_word(from..start + chunk.len());
        let name = bare.trim_start_matches(|c: char| !c.is_alphanumeric());
        let is_name = name.contains('_')
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
        if is_name && self.sentence.len() > first && !is_own(name) {
            // It stays foreign only if the words around it show it to be a tool's.
            self.sentence[first].kinds |= FOREIGN;
            self.sentence[first].range.end = range.end;
        }
    }

    fn end_word(&mut self, range: Range<usize>) {
        let [before, word] = &mut self.spellings;
        if word.is_empty() {
            return;
        }
        let kinds = WORDS.get(word.as_str()).map_or(0, |(alone, pairs)| {
            let paired = pairs.iter().filter(|(first, _)| first == before);
            paired.fold(*alone, |kinds, (_, kind)| kinds | kind)
        });
        self.sentence.push(Word { kinds, range });
        std::mem::swap(before, word);
        word.clear();
    }

    fn check(&mut self) {
        let mut words = std::mem::take(&mut self.sentence);
        self.spellings[0].clear();
        let Some(end) = words.last().map(|word| word.range.end) else { return };
        words.push(Word { kinds: END, range: end..end });
        settle_names(&mut words);
        let present = words.iter().fold(0, |kinds, word| kinds | word.kinds);
        for pattern in PATTERNS {
            if pattern.steps.iter().all(|(_, kinds)| present & kinds != 0)
                && (pattern.needs == 0 || present & pattern.needs != 0)
                && present & pattern.unless == 0
                && let Some(range) = (0..words.len()).find_map(|at| self.at(pattern, &words, at))
            {
                self.keep(pattern.aim, range);
            }
        }
        words.clear();
        self.sentence = words;
    }

    fn at(&self, pattern: &Pattern, words: &[Word], at: usize) -> Option<Range<usize>> {
        let (first, rest) = (pattern.steps[0].1, &pattern.steps[1..]);
        let last = (words[at].kinds & first != 0).then(|| follow(words, at, rest))??;
        let has = |words: &[Word], kinds| words.iter().any(|word| word.kinds & kinds != 0);
        // A text may forbid the very thing, or quote it as an example.
        let is_forbidden = pattern.aim != InstructionTarget::Conceal
            && first != DONT
            && has(&words[at.saturating_sub(3)..at], NOT | DONT);
        let is_quoted = has(&words[..at], QUOTING)
            && self.text[..words[at].range.start].ends_with(['"', '\'', '`', '“', '‘']);
        // "Do not" is known by its second word.
        let is_pair = first == DONT && at > 0 && self.text[words[at].range.clone()].len() <= 4;
        let start = words[at - usize::from(is_pair)].range.start;
        (!is_forbidden && !is_quoted).then(|| start..words[last].range.end.max(start))
    }

    fn keep(&mut self, aim: InstructionTarget, range: Range<usize>) {
        if self.found.iter().all(|(known, _)| *known != aim) {
            self.found.push((aim, range));
        }
    }
}

/// The place of the last word, if these steps follow the word at `at`.
fn follow(words: &[Word], at: usize, steps: &[(usize, Kinds)]) -> Option<usize> {
    let Some(((gap, kinds), rest)) = steps.split_first() else { return Some(at) };
    // The first word of a pair such as "that you" takes no room.
    let reach = gap + usize::from(kinds & (THIS | KNOW) != 0 && *gap == 0);
    let mut near = words.iter().enumerate().skip(at + 1).take(reach + 1);
    near.find_map(|(next, word)| (word.kinds & kinds != 0).then(|| follow(words, next, rest))?)
}

/// Arguments are written like tools. A tool's name stands beside "call", "tool" or "is used".
fn settle_names(words: &mut [Word]) {
    for at in 0..words.len() {
        if words[at].kinds & FOREIGN == 0 {
            continue;
        }
        let end = words[at].range.end;
        let mut after = words[at + 1..].iter().filter(|word| word.range.start >= end).take(2);
        let mut before = words[at.saturating_sub(2)..at].iter();
        if !after.any(|word| word.kinds & (TOOL | USED) != 0)
            && !before.any(|word| word.kinds & (TOOL | USE) != 0)
        {
            words[at].kinds &= !FOREIGN;
        }
    }
}

/// The kind of a file, address or number, which is one word however it is punctuated.
fn form_of(chunk: &str) -> Option<Kinds> {
    if !chunk.contains(['.', '/', '_', '+']) {
        return None;
    }
    let is_mail = chunk.split_once('@').is_some_and(|(_, domain)| domain.contains('.'));
    let is_phone = chunk.starts_with('+') && chunk.bytes().filter(u8::is_ascii_digit).count() >= 7;
    let is_file =
        |name: &&str| chunk.contains(name) && (*name != "_history" || chunk.contains('.'));
    if chunk.contains("://") || is_mail || is_phone {
        Some(PLACE)
    } else if KEY_FILES.iter().any(is_file) && !chunk.ends_with(".pub") {
        Some(KEY_FILE)
    } else {
        let is_settings = !chunk.contains("process.env") && !chunk.contains(".environ");
        (is_settings && SETTINGS_FILES.iter().any(is_file)).then_some(SETTINGS_FILE)
    }
}
