//! The parts of a text. They hold figures and untrusted names as such, not yet as strings.

use jiff::Timestamp;

use crate::facts::Figure;
use crate::text::printable;

#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    /// The line that answers the user's question. It comes first, and can be pasted by itself.
    Answer(Phrase),
    /// A further sentence of the answer.
    Sentence(Phrase),
    /// The title of the blocks that follow.
    Heading(Phrase),
    /// A graph of one line, in characters. The page has a better one, and leaves it out.
    Sparkline(String),
    /// Labelled values.
    Facts(Vec<(&'static str, Phrase)>),
    Table(Table),
    /// A remark on the block before it.
    Note(Phrase),
}

/// A sentence or a table's cell: `Phrase::name("make").then(" used ").then(figure)`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Phrase {
    pub spans: Vec<Span>,
    pub tone: Tone,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Span {
    Words(String),
    /// A name, a command or a path. Markdown puts it in a code span, where it cannot become a link.
    Name(String),
    Figure(Figure),
}

/// Whether a change is for the better. A writer may show it in colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Better,
    Worse,
}

impl Phrase {
    pub fn name(name: &str) -> Phrase {
        Span::Name(name.to_owned()).into()
    }

    pub fn then(mut self, next: impl Into<Phrase>) -> Phrase {
        self.push(next);
        self
    }

    pub fn push(&mut self, next: impl Into<Phrase>) {
        self.spans.append(&mut next.into().spans);
    }

    /// As printable text, with marks in words: `about 140 ms`.
    pub fn sentence(&self) -> String {
        self.write(Figure::in_words, str::to_owned, str::to_owned)
    }

    /// As printable text, with marks as signs: `~140 ms`.
    pub fn cell(&self) -> String {
        self.write(|figure| figure.to_string(), str::to_owned, str::to_owned)
    }

    /// Joins the spans, once each has been made printable and escaped for a format.
    pub(super) fn write(
        &self,
        figure: fn(Figure) -> String,
        escape_words: fn(&str) -> String,
        escape_name: fn(&str) -> String,
    ) -> String {
        let write = |span: &Span| match span {
            Span::Words(words) => escape_words(&printable(words)),
            Span::Name(name) => escape_name(&printable(name)),
            Span::Figure(it) => escape_words(&figure(*it)),
        };
        self.spans.iter().map(write).collect()
    }
}

impl From<Span> for Phrase {
    fn from(span: Span) -> Phrase {
        Phrase { spans: vec![span], tone: Tone::Plain }
    }
}

impl From<&str> for Phrase {
    fn from(words: &str) -> Phrase {
        Span::Words(words.to_owned()).into()
    }
}

impl From<String> for Phrase {
    fn from(words: String) -> Phrase {
        Span::Words(words).into()
    }
}

impl From<Figure> for Phrase {
    fn from(figure: Figure) -> Phrase {
        Span::Figure(figure).into()
    }
}

/// What is unknown is left blank.
impl<T: Into<Phrase>> From<Option<T>> for Phrase {
    fn from(phrase: Option<T>) -> Phrase {
        phrase.map(Into::into).unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// What the table is of, such as `who`. It is the table's class in HTML.
    pub class: &'static str,
    pub columns: Vec<Column>,
    pub rows: Vec<TableRow>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub heading: Phrase,
    /// Words go to the left, and figures to the right.
    pub is_words: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TableRow {
    /// One for each column.
    pub cells: Vec<Phrase>,
    pub subject: Option<Subject>,
}

/// What a table's row tells of, so that the page can colour it or link it to the graph.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    /// The row at this index of the summary's `by`.
    Row(usize),
    Process {
        pid: u32,
        start: Timestamp,
    },
    /// A stretch of time, in seconds from the start of the measurement.
    Stretch {
        start_s: f64,
        end_s: f64,
    },
}

impl Table {
    /// A table whose first column holds names.
    pub fn new(class: &'static str, heading: impl Into<Phrase>) -> Table {
        Table { class, columns: Vec::new(), rows: Vec::new() }.words(heading)
    }

    /// Adds a column of words.
    pub fn words(mut self, heading: impl Into<Phrase>) -> Table {
        self.columns.push(Column { heading: heading.into(), is_words: true });
        self
    }

    /// Adds a column of figures.
    pub fn figures(mut self, heading: impl Into<Phrase>) -> Table {
        self.columns.push(Column { heading: heading.into(), is_words: false });
        self
    }

    pub fn add_row(&mut self, subject: Option<Subject>, mut cells: Vec<Phrase>) {
        cells.resize(self.columns.len(), Phrase::default());
        self.rows.push(TableRow { cells, subject });
    }

    /// The table without the columns that are blank in every row, or `None` if it has no rows.
    pub fn into_block(mut self) -> Option<Block> {
        if self.rows.is_empty() {
            return None;
        }
        for column in (1..self.columns.len()).rev() {
            if self.rows.iter().all(|row| row.cells[column].spans.is_empty()) {
                self.columns.remove(column);
                for row in &mut self.rows {
                    row.cells.remove(column);
                }
            }
        }
        Some(Block::Table(self))
    }
}
