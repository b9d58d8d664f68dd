//! Prints rows as they come, as a Markdown table or as JSON lines.

use crate::Options;
use serde_json::{Value, json};

pub struct Table {
    json: bool,
    /// Heading and width of each column.
    columns: &'static [(&'static str, usize)],
    rows: usize,
    all_ok: bool,
}

impl Table {
    pub fn new(json: bool, columns: &'static [(&'static str, usize)]) -> Self {
        let table = Self { json, columns, rows: 0, all_ok: true };
        if !json {
            table.line(columns.iter().map(|column| column.0.to_string()));
            table.line(columns.iter().map(|column| "-".repeat(column.1)));
        }
        table
    }

    /// `ok` is false when backburn failed or was wrong.
    pub fn row(&mut self, ok: bool, cells: Vec<String>, mut json: Value) {
        self.rows += 1;
        self.all_ok &= ok;
        if self.json {
            json["ok"] = ok.into();
            println!("{json}");
        } else {
            self.line(cells.into_iter());
        }
    }

    /// The row of a workload that backburn could not finish, or got wrong.
    pub fn failure(&mut self, name: &str, options: &Options, cause: String) {
        let json = json!({ "name": name, "balanced": options.balanced, "error": cause });
        self.row(false, vec![options.label(name), cause], json);
    }

    /// Whether every row was ok. An empty table is an error, not a pass.
    pub fn finish(self) -> Result<bool, String> {
        match self.rows {
            0 => Err("no row has that name".into()),
            _ => Ok(self.all_ok),
        }
    }

    fn line(&self, cells: impl Iterator<Item = String>) {
        for (cell, &(_, width)) in cells.zip(self.columns) {
            print!("| {cell:width$} ");
        }
        println!("|");
    }
}
