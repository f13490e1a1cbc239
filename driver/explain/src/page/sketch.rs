//! The boxes and arrows of one part of a graph, and their sizes and places in the page.

use super::layout::{Arrow, Point, Route, lay_out};
use pgokit_cfg::BlockId;
use serde::Serialize;
use serde_json::{Value, json};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// No monospace font is wider than this at the 11 pixels of the page's style.
const LETTER_WIDTH: f64 = 6.7;
const PADDING: f64 = 10.0;
const MAX_LETTERS: usize = 28;
/// What the page writes after a block's title, at its longest.
const COUNT_LETTERS: usize = " ~1.23M".len();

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
    /// Its part of what leaves the block.
    pub chance: f64,
}

#[derive(Default)]
pub struct Sketch {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

/// As much of the text as a box has room for.
pub fn shortened(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    if text.width() <= MAX_LETTERS {
        return text;
    }
    let mut width = 0;
    let fits = |letter: &char| {
        width += letter.width().unwrap_or(0);
        width < MAX_LETTERS
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

fn pixels(letters: usize) -> f64 {
    (letters as f64 * LETTER_WIDTH).ceil()
}

fn whole(pixels: f64) -> i64 {
    pixels.round() as i64
}

impl Node {
    fn width(&self) -> f64 {
        let count = if self.kind == Kind::Block { COUNT_LETTERS } else { 0 };
        pixels(self.subtitle.width().max(self.title.width() + count)) + PADDING
    }

    /// See `readBox` in `data.js`.
    fn draw(&self, Point { x, y }: Point) -> Value {
        let Self { kind, block, title, subtitle } = self;
        json!([kind, block.0, title, subtitle, whole(x), whole(y), whole(self.width())])
    }
}

impl Edge {
    fn arrow(&self) -> Arrow {
        let (label_width, weight) = (pixels(self.label.width()), 1.0 + (3.0 * self.chance).round());
        Arrow { from: self.from, to: self.to, label_width, weight }
    }

    /// See `readArrow` in `data.js`.
    fn draw(&self, Route { path, label, leads_back }: &Route) -> Value {
        let percent = (100.0 * self.chance).ceil() as u32;
        let mut drawn = vec![json!(self.from), json!(self.to), json!(percent)];
        drawn.extend([json!(u8::from(*leads_back)), json!(path)]);
        if !self.label.is_empty() {
            drawn.push(json!(self.label));
            drawn.extend([label.x, label.y, self.arrow().label_width].map(|at| json!(whole(at))));
        }
        drawn.into()
    }
}

impl Sketch {
    /// See `Part` in `data.js`.
    pub fn draw(&self) -> Option<Value> {
        let widths = Vec::from_iter(self.nodes.iter().map(Node::width));
        let layout = lay_out(&widths, &Vec::from_iter(self.edges.iter().map(Edge::arrow)))?;
        let boxes = self.nodes.iter().zip(layout.boxes).map(|(node, middle)| node.draw(middle));
        let arrows = self.edges.iter().zip(&layout.routes).map(|(edge, route)| edge.draw(route));
        Some(json!({
            "left": whole(layout.left),
            "width": whole(layout.end.x - layout.left),
            "height": whole(layout.end.y),
            "boxes": Value::from_iter(boxes),
            "arrows": Value::from_iter(arrows),
        }))
    }
}
