//! Charts, as inline SVG.

use mcpassay_model::load::figure;

use super::markup::{Html, each};

const WIDTH: f64 = 460.0;
const HEIGHT: f64 = 250.0;
const LEFT: f64 = 62.0;
const RIGHT: f64 = WIDTH - 22.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = HEIGHT - 46.0;
/// Past this many points a line has no dots, and past the next it keeps the highest of each stretch.
const MAX_DOTS: usize = 40;
const MAX_POINTS: usize = 600;

pub struct Line {
    pub name: &'static str,
    pub points: Vec<(f64, f64)>,
}

pub struct Chart {
    pub title: &'static str,
    /// Each with its unit.
    pub x_label: &'static str,
    pub y_label: &'static str,
    /// Empty for round numbers from zero.
    pub x_ticks: Vec<(f64, String)>,
    pub lines: Vec<Line>,
}

impl Chart {
    /// Nothing if there is nothing to draw.
    pub fn draw(mut self) -> Html {
        for line in &mut self.lines {
            line.points.retain(|(x, y)| x.is_finite() && y.is_finite());
        }
        self.lines.retain(|line| !line.points.is_empty());
        if self.lines.is_empty() {
            return Html::default();
        }
        let points = || self.lines.iter().flat_map(|line| &line.points);
        let widest = points().map(|point| point.0).fold(0.0, f64::max);
        let x_ticks = if self.x_ticks.is_empty() { ticks(widest) } else { self.x_ticks.clone() };
        let y_ticks = ticks(points().map(|point| point.1).fold(0.0, f64::max));
        let end = |ticks: &[(f64, String)]| ticks.last().map_or(1.0, |tick| tick.0);
        let x = |value: f64| LEFT + value / end(&x_ticks).max(widest) * (RIGHT - LEFT);
        let y = |value: f64| BOTTOM - value / end(&y_ticks) * (BOTTOM - TOP);

        let rows = each(&y_ticks, |(value, label)| {
            let (at, text) = (y(*value), y(*value) + 4.0);
            html!(
                r#"<path class="rule" d="M{} {}H{}"/><text x="{}" y="{}" text-anchor="end">{}</text>"#,
                LEFT,
                at,
                RIGHT,
                LEFT - 7.0,
                text,
                label
            )
        });
        let columns = each(&x_ticks, |(value, label)| {
            let at = x(*value);
            html!(
                r#"<path class="rule" d="M{} {}v5"/><text x="{}" y="{}" text-anchor="middle">{}</text>"#,
                at,
                BOTTOM,
                at,
                BOTTOM + 19.0,
                label
            )
        });
        let lines = each(self.lines.iter().enumerate(), |(index, line)| {
            let points = thinned(&line.points);
            let path = each(&points, |point| html!("{},{} ", x(point.0), y(point.1)));
            let dots = each(points.iter().filter(|_| points.len() <= MAX_DOTS), |point| {
                html!(
                    r#"<circle cx="{}" cy="{}" r="2.5"><title>{}: {}</title></circle>"#,
                    x(point.0),
                    y(point.1),
                    line.name,
                    figure(point.1)
                )
            });
            html!(r#"<g class="series s{}"><polyline points="{}"/>{}</g>"#, index, path, dots)
        });
        let keys = each(
            self.lines.iter().enumerate().filter(|_| self.lines.len() > 1),
            |(index, line)| html!(r#"<span class="key s{}">{}</span>"#, index, line.name),
        );
        let x_label = html!(
            r#"<text x="{}" y="{}" text-anchor="middle">{}</text>"#,
            (LEFT + RIGHT) / 2.0,
            HEIGHT - 6.0,
            self.x_label
        );
        let y_label = html!(
            r#"<text transform="translate(13 {}) rotate(-90)" text-anchor="middle">{}</text>"#,
            (TOP + BOTTOM) / 2.0,
            self.y_label
        );
        html!(
            r#"<figure><figcaption>{}{}</figcaption><svg viewBox="0 0 {} {}" role="img" aria-label="{} by {}">{}</svg></figure>"#,
            self.title,
            keys,
            WIDTH,
            HEIGHT,
            self.y_label,
            self.x_label,
            [rows, columns, lines, x_label, y_label].into_iter().collect::<Html>(),
        )
    }
}

/// Round numbers from zero to at least `highest`.
fn ticks(highest: f64) -> Vec<(f64, String)> {
    let highest = if highest > 0.0 { highest.clamp(0.004, 1e15) } else { 1.0 };
    let unit = 10f64.powf((highest / 5.0).log10().floor());
    let steps = [1.0, 2.0, 5.0, 10.0].map(|factor| factor * unit);
    let step = steps.into_iter().find(|step| highest / step <= 5.0).unwrap_or(highest).max(0.001);
    let values = (0..=(highest / step).ceil() as u32).map(|index| f64::from(index) * step);
    values.map(|value| (value, if value == 0.0 { "0".to_owned() } else { figure(value) })).collect()
}

/// So that a spike still shows.
fn thinned(points: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let highest =
        |stretch: &[(f64, f64)]| stretch.iter().copied().max_by(|a, b| a.1.total_cmp(&b.1));
    points.chunks(points.len().div_ceil(MAX_POINTS)).filter_map(highest).collect()
}

/// A bar whose parts are each a tone and a share of `whole`. The metrics stand beside it in words.
pub fn bar(parts: &[(&str, f64)], whole: f64) -> Html {
    let mut start = 0.0;
    let parts = each(parts.iter().filter(|part| part.1 > 0.0 && whole > 0.0), |(tone, amount)| {
        let width = (amount / whole * 100.0).min(100.0);
        start += width;
        html!(r#"<rect class="{}" x="{}" width="{}" height="1"/>"#, tone, start - width, width)
    });
    html!(
        r#"<svg class="bar" viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true">{}</svg>"#,
        parts
    )
}
