//! Places boxes, arrows and their labels so that none covers another.
//!
//! The library puts boxes in rows, with a row of labels between each two, and keeps a lane for each
//! arrow in every row that it crosses. An arrow goes straight through a row and bends only between
//! rows, so it stays in its lane.

use dugong::graphlib::{Graph, GraphOptions};
use dugong::{EdgeLabel, GraphLabel, NodeLabel};
use std::fmt::Write;

/// These two go with the page's style.
const BOX_HEIGHT: f64 = 34.0;
const LABEL_HEIGHT: f64 = 14.0;
const MARGIN: f64 = 12.0;
/// Between a box and the label of its arrow to itself.
const LOOP_GAP: f64 = 14.0;
/// How near to a corner an arrow may meet a box.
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
    /// As SVG has it.
    pub path: String,
    pub label: Point,
    pub leads_back: bool,
}

pub struct Layout {
    /// Where the drawing begins, and where it ends.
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
        // The library's size leaves the lanes out.
        for point in &lane {
            (left, size.x) = (left.min(point.x - MARGIN), size.x.max(point.x + MARGIN));
        }
        let label = edge.x.zip(edge.y).map_or(*lane.first()?, |(x, y)| Point { x, y });
        Some(Route { path: path(from, &lane, to, &boxes)?, label, leads_back: to.0.y < from.0.y })
    };
    let routes = arrows.iter().map(route).collect::<Option<_>>()?;
    Some(Layout { left, end: size, boxes, routes })
}

/// The library takes names that are numbers in another order than they were given.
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
    for &Arrow { from, to, label_width, weight } in
        arrows.iter().filter(|arrow| arrow.from != arrow.to)
    {
        // Also without a label, so that all rows of labels are equally high.
        let (width, height) = (label_width.max(1.0), LABEL_HEIGHT);
        graph.set_edge_with_label(
            name(from),
            name(to),
            EdgeLabel { width, height, weight, ..EdgeLabel::default() },
        );
    }
    dugong::layout(&mut graph).ok()?;
    Some(graph)
}

/// Each end is a box's middle and width.
fn path(from: (Point, f64), lane: &[Point], to: (Point, f64), boxes: &[Point]) -> Option<String> {
    let down = (to.0.y - from.0.y).signum();
    // Arrows that part ways leave a box side by side.
    let port = |(middle, width): (Point, f64), towards: &Point, side: f64| {
        let reach = width / 2.0 - CORNER;
        let x = middle.x + ((towards.x - middle.x) / 2.0).clamp(-reach, reach);
        Point { x, y: middle.y + side * BOX_HEIGHT / 2.0 }
    };
    let mut here = port(from, lane.first()?, down);
    let mut path = format!("M{:.0} {:.0}", here.x, here.y);
    let mut go_to = |next: Point| {
        let between = (here.y + next.y) / 2.0;
        if (next.x - here.x).abs() >= 0.5 {
            _ = write!(
                path,
                "V{:.0}C{:.0} {between:.0} {:.0} {between:.0} {:.0} {:.0}",
                here.y, here.x, next.x, next.x, next.y
            );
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
    Route { path, label, leads_back: true }
}
