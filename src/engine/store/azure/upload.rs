//! Staging an object as blocks, which no reader sees until their list is put.

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use parking_lot::Mutex;

use super::Azure;
use crate::Result;
use crate::store::web::{Attempts, Request, Service, creation};
use crate::store::{Attributes, Chunk, Predecessor, Publication, Upload};

#[derive(Debug)]
pub struct Blocks {
    store: Azure,
    key: String,
    attributes: Attributes,
    /// Keeps its blocks apart from those that others stage for the key.
    id: u128,
    /// Each number with its size.
    parts: Mutex<Vec<(u32, u64)>>,
}

impl Blocks {
    pub fn new(store: &Azure, key: &str, attributes: &Attributes) -> Self {
        Self {
            store: store.clone(),
            key: key.to_owned(),
            attributes: attributes.clone(),
            id: rand::random(),
            parts: Mutex::default(),
        }
    }

    fn block_id(&self, number: u32) -> String {
        BASE64_STANDARD.encode(format!("{:032x}{number:016}", self.id))
    }
}

#[async_trait]
impl Upload for Blocks {
    async fn add_part(&self, number: u32, content: Chunk) -> Result<()> {
        // An empty block is refused, and an empty list is not.
        if content.size() == 0 {
            return Ok(());
        }
        let mut request = Request::new(&self.store, Method::PUT, "write", &self.key);
        request.query = vec![
            ("comp", "block".to_owned()),
            ("blockid", self.block_id(number)),
        ];
        request.set_body(&content);
        request.run().await?;
        self.store.route().account.count_bytes(request.body.len());
        self.parts.lock().push((number, content.size()));
        Ok(())
    }

    fn publication(&self, predecessor: Predecessor) -> Box<dyn Publication> {
        let mut parts = self.parts.lock().clone();
        parts.sort_unstable();
        let listed = String::from_iter(
            parts
                .iter()
                .map(|(number, _)| format!("<Latest>{}</Latest>", self.block_id(*number))),
        );
        let (mut request, mark) = creation(&self.store, Method::PUT, &self.key, &self.attributes);
        request.action = "publish";
        request.query.push(("comp", "blocklist".to_owned()));
        request.body =
            format!(r#"<?xml version="1.0" encoding="utf-8"?><BlockList>{listed}</BlockList>"#)
                .into();
        let size = parts.iter().map(|(_, size)| size).sum();
        Box::new(Attempts::new(request, mark, size, predecessor))
    }

    /// No request removes blocks. Azure does so after a week.
    async fn abort(&self) -> Result<()> {
        Ok(())
    }
}
