//! The tree of the columns' paths, and the walk that picks their values out of a record.

use serde::Deserializer as _;
use serde::de::{Deserialize, IgnoredAny};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use crate::definition::{Matcher, PathStep, TableDefinition};
use crate::value::json::{Elements, Keys, Slot, spare_keys};

/// A value that a path leads to or through. Its children come after it.
#[derive(Default)]
struct Node {
    names: Matcher,
    /// Each of those names, with its node.
    members: Vec<(String, usize)>,
    /// Each wanted element's place, with its node.
    elements: Vec<(usize, usize)>,
    /// A column takes this value, or one that holds it.
    is_taken_whole: bool,
}

impl Node {
    fn children(&self) -> impl Iterator<Item = usize> {
        let members = self.members.iter().map(|(_, child)| *child);
        members.chain(self.elements.iter().map(|(_, child)| *child))
    }
}

pub struct Paths {
    /// The first is the record.
    nodes: Vec<Node>,
    /// Each column that is in the file, with its node.
    pub columns: Vec<(usize, usize)>,
}

impl Paths {
    pub fn of(table: &TableDefinition) -> Self {
        let mut paths = Self {
            nodes: vec![Node::default()],
            columns: Vec::new(),
        };
        for (number, column) in table
            .columns
            .iter()
            .enumerate()
            .filter(|(_, column)| column.is_in_file())
        {
            let by_name = [PathStep::Key(column.name_in_file().to_owned())];
            let steps = column.options.json_path.as_deref().unwrap_or(&by_name);
            let node = steps
                .iter()
                .fold(0, |parent, step| paths.child(parent, step));
            paths.nodes[node].is_taken_whole = true;
            paths.columns.push((number, node));
        }
        for parent in 0..paths.nodes.len() {
            for child in Vec::from_iter(paths.nodes[parent].children()) {
                paths.nodes[child].is_taken_whole |= paths.nodes[parent].is_taken_whole;
            }
        }
        paths
    }

    fn child(&mut self, parent: usize, step: &PathStep) -> usize {
        fn find_or_add<T: PartialEq + Clone>(
            children: &mut Vec<(T, usize)>,
            step: &T,
            fresh: usize,
        ) -> usize {
            let known = children
                .iter()
                .find(|(own, _)| own == step)
                .map(|(_, child)| *child);
            known.unwrap_or_else(|| {
                children.push((step.clone(), fresh));
                fresh
            })
        }
        let fresh = self.nodes.len();
        let parent = &mut self.nodes[parent];
        let child = match step {
            PathStep::Key(key) => find_or_add(&mut parent.members, key, fresh),
            PathStep::Index(index) => find_or_add(&mut parent.elements, index, fresh),
        };
        if child == fresh {
            if let PathStep::Key(key) = step {
                parent.names.push(key);
            }
            self.nodes.push(Node::default());
        }
        child
    }

    /// The number of slots that a record fills.
    pub fn slots(&self) -> usize {
        self.nodes.len()
    }

    /// Whether every path starts with an index.
    pub fn need_arrays(&self) -> bool {
        self.wanted_kind("{") == Some("array")
    }

    /// The kind of value that the paths need, if `record` is another and no column takes it whole.
    #[inline]
    pub fn wanted_kind(&self, record: &str) -> Option<&'static str> {
        let root = &self.nodes[0];
        match record.as_bytes()[0] {
            b'{' if !root.members.is_empty() => None,
            b'[' if !root.elements.is_empty() => None,
            _ if self.columns.is_empty() || root.is_taken_whole => None,
            _ if root.members.is_empty() => Some("array"),
            _ => Some("object"),
        }
    }
}

pub struct Picker<'a> {
    nodes: &'a [Node],
    /// The nodes that have children, the record first.
    branches: Vec<usize>,
    keys: Vec<Keys<'a>>,
}

impl<'a> Picker<'a> {
    pub fn new(paths: &'a Paths) -> Self {
        let nodes = &paths.nodes;
        let is_branch = |&node: &usize| node == 0 || nodes[node].children().next().is_some();
        Self {
            nodes,
            branches: (0..nodes.len()).filter(is_branch).collect(),
            keys: nodes.iter().map(|_| Keys::default()).collect(),
        }
    }

    /// Parses the value that `text` starts with, and returns its length. Appends a slot for each node.
    pub fn pick(&mut self, text: &'a str, slots: &mut Vec<Slot<'a>>) -> serde_json::Result<usize> {
        let first = slots.len();
        slots.resize(first + self.nodes.len(), Slot::Missing);
        let slots = &mut slots[first..];
        let len = Self::fill_children(&self.nodes[0], &mut self.keys[0], text, slots)?;
        slots[0] = Slot::Found(&text[..len]);
        for &branch in &self.branches[1..] {
            let node = &self.nodes[branch];
            match slots[branch] {
                Slot::Found(value) => {
                    Self::fill_children(node, &mut self.keys[branch], value, slots)?;
                }
                unusable => node.children().for_each(|child| slots[child] = unusable),
            }
        }
        Ok(len)
    }

    /// Whether the last record has keys, and gives no column a value.
    #[inline]
    pub fn found_only_strangers(&self) -> bool {
        self.keys[0].are_all_strangers() && !self.nodes[0].is_taken_whole
    }

    /// The keys and indexes of the last record whose values no column takes. `slots` are its own.
    pub fn spare_steps(&self, slots: &[Slot<'a>]) -> Vec<String> {
        let mut spare = Vec::new();
        for &branch in &self.branches {
            let node = &self.nodes[branch];
            let Slot::Found(value) = slots[branch] else {
                continue;
            };
            match value.as_bytes()[0] {
                _ if node.is_taken_whole => {}
                b'{' if self.keys[branch].may_have_spare() => {
                    spare.extend(spare_keys(&node.names, value))
                }
                b'[' => {
                    let mut count = 0;
                    Elements(|_| count += 1)
                        .of(value)
                        .expect("the array has been checked");
                    let is_spare =
                        |index: &usize| node.elements.iter().all(|(own, _)| own != index);
                    spare.extend((0..count).find(is_spare).map(|index| format!("[{index}]")));
                }
                _ => {}
            }
        }
        spare
    }

    fn fill_children(
        node: &Node,
        keys: &mut Keys<'a>,
        text: &'a str,
        slots: &mut [Slot<'a>],
    ) -> serde_json::Result<usize> {
        let mut parser = Deserializer::from_str(text);
        keys.begin();
        match text.as_bytes().first() {
            Some(b'{') if !node.members.is_empty() => {
                let len = keys.read(&node.names, text)?;
                for ((_, child), slot) in node.members.iter().zip(keys.slots(&node.names)) {
                    slots[*child] = slot;
                }
                Ok(len)
            }
            Some(b'[') if !node.elements.is_empty() => {
                let mut position = 0;
                parser.deserialize_seq(Elements(|element| {
                    if let Some(&(_, child)) =
                        node.elements.iter().find(|(index, _)| *index == position)
                    {
                        slots[child] = Slot::Found(element);
                    }
                    position += 1;
                }))?;
                Ok(parser.into_iter::<IgnoredAny>().byte_offset())
            }
            _ => Ok(<&RawValue>::deserialize(&mut parser)?.get().len()),
        }
    }
}
