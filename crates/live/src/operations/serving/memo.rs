//! The API server's recent answers, so that not every scrape costs it two reviews.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use ring::digest::{SHA256, digest};

const MOST_ENTRIES: usize = 1024;

/// Questions are kept as digests: they may be tokens.
pub struct Memo<T>(Mutex<HashMap<Vec<u8>, (Instant, Duration, T)>>);

impl<T: Clone> Memo<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// `ask` gives the answer and how long it holds. A failure is not kept.
    pub async fn get<E>(
        &self,
        question: &str,
        ask: impl Future<Output = Result<(T, Duration), E>>,
    ) -> Result<T, E> {
        let key = digest(&SHA256, question.as_bytes()).as_ref().to_vec();
        let entries = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = entries().get(&key).filter(|(made, life, _)| made.elapsed() < *life).cloned();
        if let Some((_, _, answer)) = known {
            return Ok(answer);
        }
        let (answer, life) = ask.await?;
        let mut entries = entries();
        if entries.len() >= MOST_ENTRIES {
            entries.clear();
        }
        entries.insert(key, (Instant::now(), life, answer.clone()));
        Ok(answer)
    }
}
