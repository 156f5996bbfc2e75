//! Finds the calls of groups that could never return.

use foldhash::{HashMap, HashSet};

use super::super::tree::{Node, Tree};

/// The body of each group, by its number.
type Bodies<'a> = HashMap<u32, &'a Node>;

fn collect_bodies<'a>(node: &'a Node, bodies: &mut Bodies<'a>) {
    if let Node::Capture(group, body) = node {
        bodies.insert(*group, body);
    }
    for child in node.children() {
        collect_bodies(child, bodies);
    }
}

/// Returns the least set of groups such that `holds` is true of each one's body, given that set.
fn find_fixed_point(bodies: &Bodies<'_>, holds: fn(&Node, &HashSet<u32>) -> bool) -> HashSet<u32> {
    let mut groups = HashSet::default();
    // Inner groups have higher numbers, and most calls lead to earlier or inner groups.
    let mut remaining: Vec<u32> = bodies.keys().copied().collect();
    remaining.sort_unstable();
    loop {
        let count = groups.len();
        remaining.reverse();
        remaining.retain(|group| !(holds(bodies[group], &groups) && groups.insert(*group)));
        if groups.len() == count {
            return groups;
        }
    }
}

/// Whether some path through `node` ends, given the groups of which that is known.
fn can_end(node: &Node, ending_groups: &HashSet<u32>) -> bool {
    match node {
        Node::Capture(group, _) | Node::Call(group) => ending_groups.contains(group),
        Node::Repeat { least: 0, .. } => true,
        Node::Choice(_) | Node::Condition(..) => node.children().iter().any(|child| can_end(child, ending_groups)),
        _ => node.children().iter().all(|child| can_end(child, ending_groups)),
    }
}

/// Whether `node` can match without consuming anything, given the groups of which that is known.
fn can_be_empty(node: &Node, empty_groups: &HashSet<u32>) -> bool {
    match node {
        Node::Character(_) | Node::Caseless { .. } | Node::Class(_) | Node::Grapheme => false,
        Node::Capture(group, _) | Node::Call(group) | Node::BackReference { group, .. } => empty_groups.contains(group),
        Node::Repeat { least: 0, .. } | Node::Look { .. } | Node::Absent(_) => true,
        Node::Choice(_) | Node::Condition(..) => node.children().iter().any(|child| can_be_empty(child, empty_groups)),
        _ => node.children().iter().all(|child| can_be_empty(child, empty_groups)),
    }
}

/// Adds the groups that `node` can enter before it has consumed anything.
fn collect_leading_groups(node: &Node, empty_groups: &HashSet<u32>, leading_groups: &mut Vec<u32>) {
    if let Node::Capture(group, _) | Node::Call(group) = node {
        return leading_groups.push(*group);
    }
    for child in node.children() {
        collect_leading_groups(child, empty_groups, leading_groups);
        if matches!(node, Node::Sequence(_)) && !can_be_empty(child, empty_groups) {
            break;
        }
    }
}

/// Whether a group of `tree` calls itself on every path, or on some path before it has consumed anything.
pub fn is_endless(tree: &Tree) -> bool {
    if tree.called_groups.is_empty() {
        return false;
    }
    let mut bodies = Bodies::from_iter([(0, &tree.root)]);
    collect_bodies(&tree.root, &mut bodies);
    if find_fixed_point(&bodies, can_end).len() < bodies.len() {
        return true;
    }
    let empty_groups = find_fixed_point(&bodies, can_be_empty);
    let list_leading_groups = |(&group, body): (&u32, &&Node)| {
        let mut leading_groups = Vec::new();
        collect_leading_groups(body, &empty_groups, &mut leading_groups);
        (group, leading_groups)
    };
    // Removing the groups that lead to no remaining one leaves only those that lead to a cycle.
    let mut remaining: HashMap<u32, Vec<u32>> = bodies.iter().map(list_leading_groups).collect();
    loop {
        let is_leaf = |leading_groups: &Vec<u32>| !leading_groups.iter().any(|group| remaining.contains_key(group));
        let leaves: Vec<u32> =
            remaining.iter().filter(|(_, leading)| is_leaf(leading)).map(|(&group, _)| group).collect();
        if leaves.is_empty() {
            return !remaining.is_empty();
        }
        for leaf in leaves {
            remaining.remove(&leaf);
        }
    }
}
