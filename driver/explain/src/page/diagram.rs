//! The nodes and edges of one part of a CFG, and their sizes and positions in the page.

use super::layout::{Arrow, Point, Route, lay_out};
use pgokit_cfg::BlockId;
use serde::Serialize;
use serde_json::{Value, json};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// An upper bound on the width of a monospace character at the 11 pixels that `page.css` sets.
const CHAR_WIDTH: f64 = 6.7;
const PADDING: f64 = 10.0;
const MAX_CHARS: usize = 28;
/// The length of the longest count that the page appends to a block's title.
const COUNT_CHARS: usize = " ~1.23M".len();

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Block,
    /// Stands for blocks that never ran.
    Cold,
    /// Stands for blocks of another part.
    Link,
}

pub struct Node {
    pub kind: Kind,
    /// The hottest, if it stands for several.
    pub block: BlockId,
    pub title: String,
    pub subtitle: String,
}

pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub label: String,
    /// The branch probability, from 0 to 1.
    pub probability: f64,
}

#[derive(Default)]
pub struct Diagram {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

/// Truncates the text to fit in a box.
pub fn truncated(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    if text.width() <= MAX_CHARS {
        return text;
    }
    let mut width = 0;
    let fits = |character: &char| {
        width += character.width().unwrap_or(0);
        width < MAX_CHARS
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

fn pixels(chars: usize) -> f64 {
    (chars as f64 * CHAR_WIDTH).ceil()
}

fn rounded(pixels: f64) -> i64 {
    pixels.round() as i64
}

impl Node {
    fn width(&self) -> f64 {
        let count = if self.kind == Kind::Block { COUNT_CHARS } else { 0 };
        pixels(self.subtitle.width().max(self.title.width() + count)) + PADDING
    }

    /// See `readBox` in `data.js`.
    fn draw(&self, Point { x, y }: Point) -> Value {
        let Self { kind, block, title, subtitle } = self;
        json!([kind, block.0, title, subtitle, rounded(x), rounded(y), rounded(self.width())])
    }
}

impl Edge {
    fn arrow(&self) -> Arrow {
        let (label_width, weight) =
            (pixels(self.label.width()), 1.0 + (3.0 * self.probability).round());
        Arrow { from: self.from, to: self.to, label_width, weight }
    }

    /// See `readArrow` in `data.js`.
    fn draw(&self, Route { path, label, is_back_edge }: &Route) -> Value {
        let percent = (100.0 * self.probability).ceil() as u32;
        let mut drawn = vec![json!(self.from), json!(self.to), json!(percent)];
        drawn.extend([json!(u8::from(*is_back_edge)), json!(path)]);
        if !self.label.is_empty() {
            drawn.push(json!(self.label));
            drawn.extend([label.x, label.y, self.arrow().label_width].map(|at| json!(rounded(at))));
        }
        drawn.into()
    }
}

impl Diagram {
    /// See `Part` in `data.js`.
    pub fn draw(&self) -> Option<Value> {
        let widths = Vec::from_iter(self.nodes.iter().map(Node::width));
        let layout = lay_out(&widths, &Vec::from_iter(self.edges.iter().map(Edge::arrow)))?;
        let boxes = self.nodes.iter().zip(layout.boxes).map(|(node, middle)| node.draw(middle));
        let arrows = self.edges.iter().zip(&layout.routes).map(|(edge, route)| edge.draw(route));
        Some(json!({
            "left": rounded(layout.left),
            "width": rounded(layout.end.x - layout.left),
            "height": rounded(layout.end.y),
            "boxes": Value::from_iter(boxes),
            "arrows": Value::from_iter(arrows),
        }))
    }
}
