//! HTML that is escaped by construction, and the small pieces that every section uses.

use std::fmt::Write;

use mcpassay_model::text::{printable, thousands};

/// Markup of ours. Any other text gets in only through [`html!`], which escapes it.
#[derive(Clone, Default)]
pub struct Html(pub(super) String);

pub trait Markup {
    fn markup(&self) -> String;
}

/// Like `format!`, with each argument escaped. `concat!` rules out named arguments, which would not be.
macro_rules! html {
    ($template:literal $(, $argument:expr)* $(,)?) => {
        $crate::html::markup::Html(format!(concat!($template) $(, $crate::html::markup::Markup::markup(&$argument))*))
    };
}

impl Markup for Html {
    fn markup(&self) -> String {
        self.0.clone()
    }
}

impl Markup for str {
    fn markup(&self) -> String {
        let mut escaped = String::with_capacity(self.len());
        for c in printable(self).chars() {
            match c {
                '&' | '<' | '>' | '"' | '\'' => drop(write!(escaped, "&#{};", u32::from(c))),
                _ => escaped.push(c),
            }
        }
        escaped
    }
}

impl Markup for String {
    fn markup(&self) -> String {
        self.as_str().markup()
    }
}

impl Markup for usize {
    fn markup(&self) -> String {
        thousands(*self)
    }
}

/// For coordinates.
impl Markup for f64 {
    fn markup(&self) -> String {
        format!("{self:.1}")
    }
}

impl<T: Markup + ?Sized> Markup for &T {
    fn markup(&self) -> String {
        (**self).markup()
    }
}

impl<T: Markup> Markup for Option<T> {
    fn markup(&self) -> String {
        self.as_ref().map(T::markup).unwrap_or_default()
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(pieces: I) -> Self {
        Self(pieces.into_iter().map(|piece| piece.0).collect())
    }
}

pub fn each<T>(items: impl IntoIterator<Item = T>, piece: impl FnMut(T) -> Html) -> Html {
    items.into_iter().map(piece).collect()
}

/// An outcome as a coloured word. The word carries the meaning, and the colour only repeats it.
pub fn badge(word: &str) -> Html {
    let tone = match word {
        "pass" | "works" | "compatible" | "holds" | "attested" => "good",
        "fail" | "error" | "refused" | "breaking" | "slower" | "broken" => "bad",
        "warning" | "degraded" | "risky" | "inconclusive" | "manual" | "partial"
        | "could not test" => "warn",
        _ => "mute",
    };
    html!(r#"<span class="badge {}">{}</span>"#, tone, word)
}

pub fn code(text: &str) -> Html {
    html!("<code>{}</code>", text)
}

/// A sentence of ours, in which backticks set off code.
pub fn prose(text: &str) -> Html {
    if text.matches('`').count() % 2 == 1 {
        return plain(text);
    }
    each(
        text.split('`').enumerate(),
        |(index, it)| if index % 2 == 1 { code(it) } else { plain(it) },
    )
}

pub fn plain(text: impl Markup) -> Html {
    html!("{}", text)
}

/// A wide table scrolls by itself, and the keyboard can reach it for that. Nothing if it has no rows.
pub fn table(
    label: &str,
    headings: &[impl Markup],
    rows: impl IntoIterator<Item = Vec<Html>>,
) -> Html {
    let body = each(rows, |row| html!("<tr>{}</tr>", each(row, |cell| html!("<td>{}</td>", cell))));
    if body.0.is_empty() {
        return body;
    }
    let head = each(headings, |heading| html!(r#"<th scope="col">{}</th>"#, heading));
    html!(
        r#"<div class="table" role="group" tabindex="0" aria-label="{}"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>"#,
        label,
        head,
        body
    )
}

/// The same for a name and then metrics in each row, which are set to the right.
pub fn figures(
    label: &str,
    headings: &[impl Markup],
    rows: impl IntoIterator<Item = Vec<Html>>,
) -> Html {
    html!(r#"<div class="figures">{}</div>"#, table(label, headings, rows))
}

/// Nothing if there are no lines.
pub fn list(title: &str, lines: impl IntoIterator<Item = impl Markup>) -> Html {
    let items = each(lines, |line| html!("<li>{}</li>", line));
    if items.0.is_empty() { items } else { html!("<h3>{}</h3><ul>{}</ul>", title, items) }
}

/// Large metrics, each over its label.
pub fn tiles<'a>(tiles: impl IntoIterator<Item = (&'a str, String)>) -> Html {
    let tile = |(label, figure)| html!("<div><dt>{}</dt><dd>{}</dd></div>", label, figure);
    html!(r#"<dl class="tiles">{}</dl>"#, each(tiles, tile))
}

pub fn folded(summary: impl Markup, body: Html) -> Html {
    html!(r#"<details><summary>{}</summary><div class="inside">{}</div></details>"#, summary, body)
}

/// How many were left out after the first `shown`, if any were.
pub fn left_out(total: usize, shown: usize) -> Option<Html> {
    (total > shown).then(|| html!(r#"<p class="quiet">And {} more.</p>"#, total - shown))
}
