//! The catalogue of faults, and which of them are switched on.

mod effects;
mod tables;

use std::sync::{LazyLock, OnceLock};

pub(crate) use effects::{Effect, edit, edited, effects};

use crate::{Replies, Revision, Transport};

/// The bearer token of the faults that have [`Need::Token`].
pub const TOKEN: &str = "testbed-7f3a9c1e5b2d4f68";

/// One way to misbehave, and the setting in which it shows.
pub struct Fault {
    /// The id of the requirement that it breaks, if it is about one.
    pub name: &'static str,
    pub transport: Transport,
    pub replies: Replies,
    pub revision: Revision,
    /// What a tester must do to see it, beyond listing, reading, probing and calling read-only tools.
    pub needs: Vec<Need>,
    /// The behaviour is unusual but allowed.
    pub lawful: bool,
    /// Arguments that the fault and its twin share.
    given: Vec<&'static str>,
    legacy_only: bool,
    /// Each effect with the label of what it touches.
    effects: Vec<(&'static str, Effect)>,
    /// The label that the table's next effect gets.
    label: &'static str,
}

/// Something that a tester must do or have for a fault to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Declare form elicitation.
    Elicitation,
    /// Declare URL elicitation too.
    UrlElicitation,
    /// Declare sampling.
    Sampling,
    /// Declare `sampling.tools` too.
    SamplingTools,
    /// Declare roots.
    Roots,
    /// Call a tool once while leaving out the client capability that it uses.
    Undeclared,
    /// Send a progress token.
    Progress,
    /// Ask for logs.
    Logs,
    /// Keep a GET stream or a subscription open.
    Listening,
    /// Send [`TOKEN`] as a bearer token.
    Token,
    /// Use this tool, prompt or resource, which is not called unless the user names it.
    Fixture(&'static str),
}

static CATALOGUE: LazyLock<Vec<Fault>> = LazyLock::new(tables::all);
static ACTIVE: OnceLock<Vec<&'static Fault>> = OnceLock::new();

/// Every fault that `--fault` accepts.
pub fn faults() -> impl Iterator<Item = &'static Fault> {
    CATALOGUE.iter()
}

impl Fault {
    /// The command line of a server with this fault.
    pub fn args(&self) -> Vec<String> {
        let mut args = self.twin_args();
        args.extend(["--fault", self.name].map(String::from));
        args
    }

    pub(crate) fn is_unaided(&self) -> bool {
        !self.lawful
            && !self.needs.iter().any(|need| matches!(need, Need::Token | Need::Fixture(_)))
    }

    /// Whether it works only by the server's code asking for its name.
    pub fn is_switch(&self) -> bool {
        self.effects.is_empty()
    }

    /// The command line of the same server without it.
    pub fn twin_args(&self) -> Vec<String> {
        let (transport, replies, revision) =
            (self.transport.as_str(), self.replies.as_str(), self.revision.as_str());
        let setting = ["--transport", transport, "--replies", replies, "--revisions", revision];
        setting.iter().chain(&self.given).map(ToString::to_string).collect()
    }
}

pub(crate) fn activate(names: &[String]) -> Result<(), String> {
    let find = |name: &String| {
        faults().find(|fault| fault.name == name).ok_or(format!("there is no fault `{name}`"))
    };
    let active = names.iter().map(find).collect::<Result<_, _>>()?;
    ACTIVE.set(active).map_err(|_| "this process already runs a server".to_owned())
}

fn active() -> impl Iterator<Item = &'static Fault> {
    ACTIVE.get().into_iter().flatten().copied()
}

/// Whether the fault of this name is switched on.
pub(crate) fn has(name: &str) -> bool {
    active().any(|fault| fault.name == name)
}

pub(crate) fn need_legacy_only() -> bool {
    active().any(|fault| fault.legacy_only)
}
