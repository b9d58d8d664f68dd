//! The generated tables of `docs/performance.md`. Each stands between `<!-- ID -->` and `<!-- end -->`.

use std::ops::Range;

use anyhow::{Context, Result};

const END: &str = "<!-- end -->";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub heading: Vec<String>,
    /// The first cell of each is its name.
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn parse(markdown: &str) -> Self {
        let cells = |line: &str| line.trim_matches('|').split('|').map(|cell| cell.trim().to_owned()).collect();
        let mut lines = markdown.lines().filter(|line| line.starts_with('|')).map(cells);
        Self { heading: lines.next().unwrap_or_default(), rows: lines.skip(1).collect() }
    }

    pub fn markdown(&self) -> String {
        let line = |cells: &Vec<String>| format!("| {} |\n", cells.join(" | "));
        let rule = format!("|---|{}\n", "--:|".repeat(self.heading.len() - 1));
        [line(&self.heading), rule].into_iter().chain(self.rows.iter().map(line)).collect()
    }

    /// Rows that `fresh` does not have stay, unless the columns have changed.
    fn merged_with(mut self, fresh: &Self, order: &[String]) -> Self {
        self.rows.retain(|old| self.heading == fresh.heading && fresh.rows.iter().all(|new| new[0] != old[0]));
        self.rows.extend(fresh.rows.iter().cloned());
        self.rows.retain(|row| order.contains(&row[0]));
        self.rows.sort_by_key(|row| order.iter().position(|name| *name == row[0]));
        Self { heading: fresh.heading.clone(), rows: self.rows }
    }
}

/// Merges `fresh` into the table `id` of `page`, and returns the result. `order` names every row that it may have.
pub fn update(page: &mut String, id: &str, fresh: &Table, order: &[String], caption: &str) -> Result<Table> {
    let place = place(page, id).with_context(|| format!("the page has no `<!-- {id} -->` followed by `{END}`"))?;
    let merged = Table::parse(&page[place.clone()]).merged_with(fresh, order);
    page.replace_range(place, &format!("\n\n{}\n{caption}\n\n", merged.markdown()));
    Ok(merged)
}

fn place(page: &str, id: &str) -> Option<Range<usize>> {
    let marker = format!("<!-- {id} -->");
    let start = page.find(&marker)? + marker.len();
    let end = start + page[start..].find("<!--")?;
    page[end..].starts_with(END).then_some(start..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(page: &mut String, id: &str, row: &str) -> Result<Table> {
        let fresh = Table::parse(&format!("| name | time |\n|---|---|\n{row}"));
        update(page, id, &fresh, &["mlp".into(), "lstm".into()], "Here.")
    }

    #[test]
    fn a_partial_run_rewrites_only_its_own_rows() {
        let other = "Prose.\n<!-- b -->\n| name |\n|---|\n| mlp |\n<!-- end -->\n";
        let mut page = format!("<!-- a -->\nNot measured.\n<!-- end -->\n{other}");
        for row in ["| lstm | 1 |", "| mlp | 2 |", "| mlp | 3 |"] {
            write(&mut page, "a", row).unwrap();
        }
        let table = "| name | time |\n|---|--:|\n| mlp | 3 |\n| lstm | 1 |\n";
        assert_eq!(page, format!("<!-- a -->\n\n{table}\nHere.\n\n<!-- end -->\n{other}"));
    }

    #[test]
    fn a_missing_marker_is_an_error_and_costs_no_text() {
        let original = "<!-- a -->\nProse.\n<!-- b -->\n<!-- end -->\n";
        let mut page = original.to_owned();
        assert!(write(&mut page, "a", "| mlp | 1 |").is_err() && write(&mut page, "c", "| mlp | 1 |").is_err());
        assert_eq!(page, original);
    }
}
