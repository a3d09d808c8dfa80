//! Collects figures, and prints them as Markdown tables with a column for each size.

use std::time::Duration;

#[derive(Default)]
pub struct Report {
    columns: Vec<String>,
    rows: Vec<Row>,
}

struct Row {
    table: &'static str,
    name: String,
    /// The figure that the ratio compares, and how it reads.
    cells: Vec<(f64, String)>,
}

/// The times of many tries of one thing.
pub struct Times(Vec<Duration>);

impl Times {
    pub fn new(mut times: Vec<Duration>) -> Self {
        times.sort();
        Self(times)
    }

    /// In milliseconds.
    fn percentile(&self, percent: usize) -> f64 {
        let time = self
            .0
            .get((self.0.len() * percent).div_ceil(100).saturating_sub(1));
        time.map_or(f64::NAN, |time| time.as_secs_f64() * 1e3)
    }
}

impl Report {
    /// Starts the column that the next figures go in.
    pub fn column(&mut self, title: String) {
        eprintln!("{title}");
        self.columns.push(title);
    }

    pub fn add(&mut self, table: &'static str, name: &str, figure: f64, text: String) {
        eprintln!("  {name}: {text}");
        match self
            .rows
            .iter_mut()
            .find(|row| row.table == table && row.name == name)
        {
            Some(row) => row.cells.push((figure, text)),
            None => self.rows.push(Row {
                table,
                name: name.into(),
                cells: vec![(figure, text)],
            }),
        }
    }

    pub fn add_times(&mut self, table: &'static str, name: &str, times: &Times, remark: &str) {
        let (median, p95) = (times.percentile(50), times.percentile(95));
        self.add(
            table,
            name,
            median,
            format!("{median:.2} ms (p95 {p95:.1}){remark}"),
        );
    }

    pub fn add_memory(&mut self, name: &str, mebibytes: Option<f64>) {
        if let Some(peak) = mebibytes {
            self.add("Peak memory", name, peak, format!("{peak:.0} MiB"));
        }
    }

    pub fn print(&self) {
        let compares = self.columns.len() > 1;
        let mut tables: Vec<_> = Vec::new();
        for row in &self.rows {
            if !tables.contains(&row.table) {
                tables.push(row.table);
            }
        }
        for table in tables {
            println!(
                "\n| {table} | {} |{}",
                self.columns.join(" | "),
                if compares { " Ratio |" } else { "" }
            );
            println!(
                "|---|{}",
                "--:|".repeat(self.columns.len() + usize::from(compares))
            );
            for Row { name, cells, .. } in self.rows.iter().filter(|row| row.table == table) {
                let mut texts: Vec<_> = cells.iter().map(|(_, text)| text.clone()).collect();
                texts.extend(
                    compares.then(|| format!("{:.2}", cells[cells.len() - 1].0 / cells[0].0)),
                );
                println!("| {name} | {} |", texts.join(" | "));
            }
        }
    }
}
