//! The state of an object or of a group of objects, with the reason for it.

use std::fmt::Display;

use oam::render::health::Health;
use oam::status::State;

/// A message in a status or an Event is cut off at this length.
pub const MAX_MESSAGE_CHARS: usize = 1024;

#[derive(Clone)]
pub struct ObjectStatus {
    pub state: State,
    pub message: Option<String>,
    /// Whether this is a failure that stays until someone changes something.
    pub needs_change: bool,
}

impl ObjectStatus {
    pub fn new(state: State, message: impl Display) -> Self {
        let message = Some(message.to_string().chars().take(MAX_MESSAGE_CHARS).collect());
        ObjectStatus { state, message, needs_change: false }
    }

    pub fn ready() -> Self {
        ObjectStatus { state: State::Ready, message: None, needs_change: false }
    }

    pub fn kept(why: impl Display) -> Self {
        ObjectStatus::new(State::Kept, why)
    }

    pub fn unhealthy(why: impl Display) -> Self {
        ObjectStatus::new(State::Unhealthy, why)
    }

    pub fn waiting(why: impl Display) -> Self {
        ObjectStatus::new(State::Waiting, why)
    }

    pub fn failed(why: impl Display) -> Self {
        ObjectStatus::new(State::Failed, why)
    }

    /// Returns a failure that waiting does not mend.
    pub fn stalled(why: impl Display) -> Self {
        ObjectStatus { needs_change: true, ..ObjectStatus::failed(why) }
    }

    /// What an object says of itself is a value from it, so it is repeated only for a granted kind.
    pub fn of_health(health: Health, is_granted: bool) -> Self {
        let (state, why) = match health {
            Health::Healthy => return ObjectStatus::ready(),
            Health::Progressing(why) => (State::Progressing, why),
            Health::Failed(why) => (State::Unhealthy, why),
        };
        ObjectStatus::new(state, if is_granted { &why } else { "see its status" })
    }

    pub fn is_ready(&self) -> bool {
        self.state == State::Ready
    }

    pub fn is_applied(&self) -> bool {
        self.state < State::Waiting
    }

    /// Returns the same status, with a message that begins with its subject.
    pub fn about(&self, subject: impl Display) -> Self {
        let message = self.message.as_ref().map(|message| format!("{subject}: {message}"));
        ObjectStatus { message, ..*self }
    }

    pub fn worsen(&mut self, other: ObjectStatus) {
        if other.state > self.state {
            *self = other;
        }
    }
}
