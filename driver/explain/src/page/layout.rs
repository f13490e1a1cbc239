//! Lays out boxes, arrows and their labels without overlaps.
//!
//! `dugong`, a port of dagre's layered graph layout, puts the boxes in rows with a row of labels
//! between each pair, and reserves a lane for each arrow in every row that it crosses. An arrow is
//! drawn straight through a row and bends only between rows, so it stays in its lane.

use dugong::graphlib::{Graph, GraphOptions};
use dugong::{EdgeLabel, GraphLabel, NodeLabel};
use std::fmt::Write;

/// These two heights must match `page.css` and `graph.js`.
const BOX_HEIGHT: f64 = 34.0;
const LABEL_HEIGHT: f64 = 14.0;
const MARGIN: f64 = 12.0;
/// The gap between a box and the label of its self-loop.
const LOOP_GAP: f64 = 14.0;
/// The minimum distance between a box's corner and the point where an arrow meets the box.
const CORNER: f64 = 10.0;

pub struct Arrow {
    pub from: usize,
    pub to: usize,
    /// Zero without a label.
    pub label_width: f64,
    /// A heavier arrow is kept straighter.
    pub weight: f64,
}

#[derive(Clone, Copy)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

pub struct Route {
    /// SVG path data.
    pub path: String,
    pub label: Point,
    pub is_back_edge: bool,
}

pub struct Layout {
    /// The drawing's left edge. `end` is its bottom right corner.
    pub left: f64,
    pub end: Point,
    /// The middle of each box.
    pub boxes: Vec<Point>,
    pub routes: Vec<Route>,
}

/// No two arrows may have the same ends.
pub fn lay_out(widths: &[f64], arrows: &[Arrow]) -> Option<Layout> {
    let mut loop_room = vec![0.0; widths.len()];
    for arrow in arrows.iter().filter(|arrow| arrow.from == arrow.to) {
        loop_room[arrow.from] = 2.0 * LOOP_GAP + arrow.label_width;
    }
    let graph = solve(widths, &loop_room, arrows)?;
    let middle = |(index, room): (usize, &f64)| {
        let node = graph.node(&name(index))?;
        Some(Point { x: node.x? - room / 2.0, y: node.y? })
    };
    let boxes: Vec<Point> = loop_room.iter().enumerate().map(middle).collect::<Option<_>>()?;
    let mut size = Point { x: graph.graph().width, y: graph.graph().height };
    let mut left: f64 = 0.0;
    let route = |arrow: &Arrow| {
        let [from, to] = [arrow.from, arrow.to].map(|end| (boxes[end], widths[end]));
        if arrow.from == arrow.to {
            return Some(loop_route(from, arrow.label_width));
        }
        let edge = graph.edge(&name(arrow.from), &name(arrow.to), None)?;
        // The first and the last point lie on the boxes.
        let lane = edge.points.get(1..edge.points.len().checked_sub(1)?)?;
        let lane: Vec<Point> = lane.iter().map(|point| Point { x: point.x, y: point.y }).collect();
        // The size that the library reports does not include the lanes.
        for point in &lane {
            (left, size.x) = (left.min(point.x - MARGIN), size.x.max(point.x + MARGIN));
        }
        let label = edge.x.zip(edge.y).map_or(*lane.first()?, |(x, y)| Point { x, y });
        Some(Route { path: path(from, &lane, to, &boxes)?, label, is_back_edge: to.0.y < from.0.y })
    };
    let routes = arrows.iter().map(route).collect::<Option<_>>()?;
    Some(Layout { left, end: size, boxes, routes })
}

/// The library would reorder nodes whose names are plain numbers, so the names get a prefix.
fn name(index: usize) -> String {
    format!("n{index}")
}

fn solve(
    widths: &[f64],
    loop_room: &[f64],
    arrows: &[Arrow],
) -> Option<Graph<NodeLabel, EdgeLabel, GraphLabel>> {
    let mut graph =
        Graph::new(GraphOptions { multigraph: true, compound: true, ..GraphOptions::default() });
    graph.set_graph(GraphLabel {
        nodesep: 14.0,
        edgesep: 10.0,
        ranksep: 30.0,
        marginx: MARGIN,
        marginy: MARGIN,
        ..GraphLabel::default()
    });
    for (index, (width, room)) in widths.iter().zip(loop_room).enumerate() {
        let node = NodeLabel { width: width + room, height: BOX_HEIGHT, ..NodeLabel::default() };
        graph.set_node(name(index), node);
    }
    for arrow in arrows.iter().filter(|arrow| arrow.from != arrow.to) {
        // Reserve room even without a label, so that all rows of labels have the same height.
        let (width, height, weight) = (arrow.label_width.max(1.0), LABEL_HEIGHT, arrow.weight);
        let label = EdgeLabel { width, height, weight, ..EdgeLabel::default() };
        graph.set_edge_with_label(name(arrow.from), name(arrow.to), label);
    }
    dugong::layout(&mut graph).ok()?;
    Some(graph)
}

/// The SVG path of an arrow. `from` and `to` are each a box's centre and width.
fn path(from: (Point, f64), lane: &[Point], to: (Point, f64), boxes: &[Point]) -> Option<String> {
    let down = (to.0.y - from.0.y).signum();
    // Offset each end towards its lane, so that diverging arrows leave a box side by side.
    let port = |(middle, width): (Point, f64), towards: &Point, side: f64| {
        let reach = width / 2.0 - CORNER;
        let x = middle.x + ((towards.x - middle.x) / 2.0).clamp(-reach, reach);
        Point { x, y: middle.y + side * BOX_HEIGHT / 2.0 }
    };
    // Curves are relative, in whole pixels, since they are much of a large page.
    let rounded = |Point { x, y }| Point { x: x.round(), y: y.round() };
    let mut here = rounded(port(from, lane.first()?, down));
    let (mut path, mut drawn_to) = (format!("M{} {}", here.x, here.y), here.y);
    let mut go_to = |next: Point| {
        let next = rounded(next);
        let (x, y) = (next.x - here.x, next.y - here.y);
        if x != 0.0 {
            if drawn_to != here.y {
                _ = write!(path, "V{}", here.y);
            }
            let half = (y / 2.0).round();
            _ = write!(path, "c0 {half} {x} {half} {x} {y}");
            drawn_to = next.y;
        }
        here = next;
    };
    for &Point { x, y } in lane {
        let is_among_boxes = boxes.iter().any(|middle| (middle.y - y).abs() < 0.5);
        let half = down * if is_among_boxes { BOX_HEIGHT } else { LABEL_HEIGHT } / 2.0;
        go_to(Point { x, y: y - half });
        go_to(Point { x, y: y + half });
    }
    let end = port(to, lane.last()?, -down);
    // A short straight piece turns the arrow's head towards the box.
    go_to(Point { y: end.y - down * 3.0, ..end });
    Some(format!("{path}V{:.0}", end.y))
}

fn loop_route((middle, width): (Point, f64), label_width: f64) -> Route {
    let (right, turn) = (middle.x + width / 2.0, BOX_HEIGHT / 2.0 - 5.0);
    let label = Point { x: right + LOOP_GAP + label_width / 2.0, y: middle.y };
    let (below, above) = (middle.y + turn, middle.y - turn);
    let path = format!("M{right:.0} {below:.0}H{:.0}V{above:.0}H{right:.0}", label.x);
    Route { path, label, is_back_edge: true }
}
