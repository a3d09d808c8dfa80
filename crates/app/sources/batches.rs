//! Reads mail on a thread of its own and hands it over in batches, so parsing and storing overlap.

use std::pin::Pin;
use std::task::{Context, Poll};

use anyhow::{Result, anyhow};
use botwatch_mail::{Error, Message, Piece, Via};
use futures::Stream;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::config::profile;
use crate::ingest::{Batch, Unreadable};

const BATCH_MESSAGES: usize = 2000;
const BATCH_BYTES: usize = 8 << 20;

pub type Item = Result<Message, Unreadable>;

pub fn parse(bytes: &[u8], via: Via, place: impl FnOnce() -> String) -> Item {
    Message::parse(bytes, via, profile()).map_err(|error| unreadable(place(), error, bytes))
}

pub fn parse_piece(piece: &Piece, via: Via, file: &str) -> Item {
    piece.parse(via, profile()).map_err(|error| {
        let place = format!("{file}, at byte {}", piece.range.start);
        unreadable(place, error, piece.bytes.unwrap_or_default())
    })
}

fn unreadable(place: String, error: Error, bytes: &[u8]) -> Unreadable {
    Unreadable::new(place, error.to_string(), bytes)
}

/// A batch that is being filled.
#[derive(Default)]
pub struct Pile {
    batch: Batch,
    bytes: usize,
}

impl Pile {
    pub fn add(&mut self, item: Item) {
        match item {
            Ok(message) => {
                self.bytes += message.text().map_or(0, str::len);
                self.batch.messages.push(message);
            }
            Err(unreadable) => {
                self.bytes += unreadable.raw.len();
                self.batch.unreadable.push(unreadable);
            }
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES
            || self.batch.messages.len() + self.batch.unreadable.len() >= BATCH_MESSAGES
    }

    pub fn take(&mut self) -> Batch {
        std::mem::take(self).batch
    }
}

/// The reading thread's end. A `Mark` says how far the input has been read.
pub struct Outbox<Mark> {
    pile: Pile,
    mark: Option<Mark>,
    sender: mpsc::Sender<(Batch, Mark)>,
}

impl<Mark> Outbox<Mark> {
    /// Fails only once nobody takes batches any more.
    pub fn add(&mut self, item: Item, mark: Mark) -> Result<()> {
        self.pile.add(item);
        self.mark = Some(mark);
        if self.pile.is_full() {
            self.send()
        } else {
            Ok(())
        }
    }

    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    fn send(&mut self) -> Result<()> {
        let Some(mark) = self.mark.take() else {
            return Ok(());
        };
        self.sender
            .blocking_send((self.pile.take(), mark))
            .map_err(|_| anyhow!("reading was stopped"))
    }
}

/// The storing task's end.
pub struct Batches<Mark, T> {
    receiver: mpsc::Receiver<(Batch, Mark)>,
    reader: JoinHandle<Result<T>>,
}

impl<Mark: Send + 'static, T: Send + 'static> Batches<Mark, T> {
    pub fn spawn(read: impl FnOnce(&mut Outbox<Mark>) -> Result<T> + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::channel(2);
        let reader = tokio::task::spawn_blocking(move || {
            let mut outbox = Outbox {
                pile: Pile::default(),
                mark: None,
                sender,
            };
            let result = read(&mut outbox);
            // What came before an error is good.
            outbox.send()?;
            result
        });
        Self { receiver, reader }
    }

    /// How the reading ended.
    pub async fn finish(self) -> Result<T> {
        self.reader.await?
    }
}

impl<Mark, T> Stream for Batches<Mark, T> {
    /// A batch, and the mark of its last message.
    type Item = (Batch, Mark);

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        self.receiver.poll_recv(context)
    }
}
