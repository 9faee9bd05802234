//! The one vocabulary of secrets: which names announce one, which values look like one, and where
//! one stands in a text or a command line.

mod arguments;
mod masker;
mod names;
mod scan;
mod values;

pub use self::arguments::named_arguments;
pub use self::masker::Masker;
pub use self::names::{
    Secrecy, holds_credential, is_credential_name, is_public_setting, is_secret_name, secrecy,
    words,
};
pub use self::scan::{find_credentials, name_before};
pub(crate) use self::scan::{is_scheme, is_url_password};
pub use self::values::{
    Strength, has_key_prefix, has_random_part, is_placeholder, is_telling, strength,
};
