//! The state of an object or a part, with the reason for it.

use oam::render::Obstacle;
use oam::render::health::Health;

const MAX_MESSAGE_CHARS: usize = 1024;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Ready,
    Retained,
    Kept,
    Progressing,
    Unhealthy,
    Waiting,
    Failed,
}

impl State {
    /// The word that the status uses.
    pub fn word(self) -> &'static str {
        match self {
            State::Ready => "Ready",
            State::Retained => "Retained",
            State::Kept => "Kept",
            State::Progressing => "Progressing",
            State::Unhealthy => "Unhealthy",
            State::Waiting => "Waiting",
            State::Failed => "Failed",
        }
    }
}

#[derive(Clone)]
pub struct Standing {
    pub state: State,
    pub message: Option<String>,
}

impl Standing {
    pub fn new(state: State, message: impl AsRef<str>) -> Self {
        Standing { state, message: Some(message.as_ref().chars().take(MAX_MESSAGE_CHARS).collect()) }
    }

    pub fn ready() -> Self {
        Standing { state: State::Ready, message: None }
    }

    pub fn kept(why: impl AsRef<str>) -> Self {
        Standing::new(State::Kept, why)
    }

    pub fn unhealthy(why: &str) -> Self {
        Standing::new(State::Unhealthy, why)
    }

    pub fn waiting(why: &str) -> Self {
        Standing::new(State::Waiting, why)
    }

    pub fn failed(why: String) -> Self {
        Standing::new(State::Failed, why)
    }

    pub fn of_obstacle(obstacle: &Obstacle) -> Self {
        match obstacle {
            Obstacle::Waiting(why) => Standing::new(State::Waiting, why),
            Obstacle::Failed(why) => Standing::new(State::Failed, why),
        }
    }

    /// What an object says of itself is a value from it, so it is repeated only for a granted kind.
    pub fn of_health(health: Health, is_granted: bool) -> Self {
        let (state, why) = match health {
            Health::Healthy => return Standing::ready(),
            Health::Progressing(why) => (State::Progressing, why),
            Health::Failed(why) => (State::Unhealthy, why),
        };
        Standing::new(state, if is_granted { &why } else { "see its status" })
    }

    pub fn is_ready(&self) -> bool {
        self.state == State::Ready
    }

    pub fn is_applied(&self) -> bool {
        self.state < State::Waiting
    }

    pub fn about(&self, subject: impl std::fmt::Display) -> Self {
        Standing { state: self.state, message: self.message.as_ref().map(|message| format!("{subject}: {message}")) }
    }

    pub fn worsen(&mut self, other: Standing) {
        if other.state > self.state {
            *self = other;
        }
    }
}
