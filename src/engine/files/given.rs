//! Objects that the caller has chosen, as a load does those that it has claimed.

use async_trait::async_trait;

use super::FileSet;
use crate::Result;
use crate::store::Object;

pub struct Given<I>(pub I);

#[async_trait(?Send)]
impl<I: Iterator<Item = Object>> FileSet for Given<I> {
    async fn next(&mut self) -> Result<Option<Object>> {
        Ok(self.0.next())
    }
}
