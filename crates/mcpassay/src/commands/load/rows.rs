//! Rows of data from a CSV or JSON Lines file.

use std::path::Path;

use mcpassay_config::{FileError, read_text};
use mcpassay_model::text::{count, quote, thousands};
use mcpassay_scenario::Saved;
use serde_json::{Map, Value};

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_ROWS: usize = 100_000;
const SEPARATORS: [u8; 3] = [b';', b'\t', b','];

pub struct Rows {
    /// There is at least one.
    pub rows: Vec<Map<String, Value>>,
    /// From CSV, so every value is a string.
    pub is_untyped: bool,
}

impl Rows {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let text = read_text(path, MAX_FILE_BYTES)?;
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_json = match extension.to_str() {
            Some("jsonl" | "ndjson" | "json") => true,
            Some("csv" | "tsv") => false,
            _ => text.trim_start().starts_with('{'),
        };
        let rows = if is_json { json_lines(path, &text)? } else { csv(path, &text)? };
        match rows.len() {
            0 => Err(FileError::new(path, "the file has no rows")
                .help("CSV has a line of column names and then the rows; JSON Lines has an object on each line")),
            1..=MAX_ROWS => Ok(Self { rows, is_untyped: !is_json }),
            _ => Err(FileError::new(path, format!("the file has more than {} rows", thousands(MAX_ROWS)))),
        }
    }

    /// With no schema to ask, a cell that is spelled as JSON spells a number or a boolean is one.
    pub fn into_variables(self) -> Vec<Saved> {
        let typed = |value: Value| {
            let parsed = value.as_str().filter(|_| self.is_untyped).and_then(|cell| {
                let parsed: Value = serde_json::from_str(cell).ok()?;
                let spelled = parsed.to_string();
                ((parsed.is_number() || parsed.is_boolean()) && spelled == cell).then_some(parsed)
            });
            parsed.unwrap_or(value)
        };
        let variables =
            |row: Map<_, _>| row.into_iter().map(|(name, it)| (name, typed(it))).collect();
        self.rows.into_iter().map(variables).collect()
    }
}

fn json_lines(path: &Path, text: &str) -> Result<Vec<Map<String, Value>>, FileError> {
    if let Ok(array) = serde_json::from_str(text) {
        return Ok(array);
    }
    let (mut rows, mut start) = (Vec::new(), 0);
    for line in text.split_inclusive('\n') {
        let at = |offset: usize, message: String| {
            let error =
                FileError::at(path, text, text.floor_char_boundary(start + offset), message);
            error.help("write one JSON object on each line, such as {\"id\": 412}")
        };
        match serde_json::from_str(line.trim_end()) {
            _ if rows.len() > MAX_ROWS => break,
            _ if line.trim().is_empty()
                || ["#", "//"].iter().any(|it| line.trim_start().starts_with(it)) => {}
            Ok(Value::Object(row)) => rows.push(row),
            Ok(_) => return Err(at(0, "this row is not a JSON object".to_owned())),
            Err(error) => {
                let problem = error.to_string();
                let problem = problem.split(" at line ").next().unwrap_or_default();
                return Err(at(
                    error.column().saturating_sub(1),
                    format!("invalid JSON: {problem}"),
                ));
            }
        }
        start += line.len();
    }
    Ok(rows)
}

fn csv(path: &Path, text: &str) -> Result<Vec<Map<String, Value>>, FileError> {
    let first = text.lines().find(|line| !line.is_empty()).unwrap_or_default();
    // Excel may name its separator on a line of its own.
    let stated =
        first.strip_prefix("sep=").and_then(|rest| <[u8; 1]>::try_from(rest.as_bytes()).ok());
    let commonest =
        SEPARATORS.into_iter().max_by_key(|it| first.bytes().filter(|byte| byte == it).count());
    let separator = stated.map(|[it]| it).or(commonest).unwrap_or(b',');
    let mut reader = csv::ReaderBuilder::new();
    let reader =
        reader.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());

    let (mut columns, mut rows) = (Vec::<String>::new(), Vec::new());
    let mut last_start = 0;
    for record in reader.into_records().skip(usize::from(stated.is_some())) {
        let record =
            record.map_err(|error| FileError::new(path, format!("invalid CSV: {error}")))?;
        let start = record.position().map_or(0, |position| position.byte() as usize);
        last_start = text.len() - text[start..].trim_start_matches('\n').len();
        let at = |message: String| FileError::at(path, text, last_start, message);
        let is_blank = |cell: &str| cell.trim().is_empty();
        if rows.len() > MAX_ROWS {
            break;
        } else if record.iter().all(is_blank) {
            continue;
        } else if columns.is_empty() {
            columns = record.iter().map(|name| name.trim().to_owned()).collect();
            while columns.pop_if(|name| name.is_empty()).is_some() {}
            let mut seen = std::collections::HashSet::new();
            match columns.iter().find(|name| name.is_empty() || !seen.insert(*name)) {
                Some(name) if name.is_empty() => return Err(at("a column has no name".to_owned())),
                Some(name) => return Err(at(format!("two columns are named {}", quote(name)))),
                None => continue,
            }
        } else if record.len() < columns.len() || !record.iter().skip(columns.len()).all(is_blank) {
            let (cells, named) = (count(record.len(), "cell"), count(columns.len(), "column"));
            return Err(at(format!("this row has {cells}, but the first line names {named}"))
                .help("the first line must name the columns; put a cell that holds the separator in double quotes"));
        }
        rows.push(columns.iter().cloned().zip(record.iter().map(Value::from)).collect());
    }
    // The reader takes all that follows an open quote for one cell.
    let last = &text[last_start..];
    if rows.len() <= MAX_ROWS
        && last.trim_end().contains('\n')
        && last.matches('"').count() % 2 == 1
    {
        return Err(FileError::at(path, text, last_start, "a quote in this row is never closed"));
    }
    Ok(rows)
}
