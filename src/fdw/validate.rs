//! The validator, which `CREATE` and `ALTER` call with an object's options.

use bucket_engine::definition::{self, InlineKeys, Scope};
use bucket_engine::format;
use bucket_engine::{Error, SqlState};

use super::{keys, rights};
use crate::pg::callbacks::function::{Call, sql_function};
use crate::pg::catalog::foreign::Options;
use crate::pg::catalog::{option_scope, roles};
use crate::pg::runtime::error::{OrRaise, notify, raise};
use crate::pg::runtime::{settings, text};

sql_function!(bucket_fdw_validator, validator);

fn validator(call: &Call) {
    let options: Options = call.required(0, "options");
    let Some(scope) = option_scope::of_catalog(call.required(1, "catalog")) else {
        raise(Error::new(
            SqlState::INVALID_PARAMETER_VALUE,
            "this catalog holds no options",
        ));
    };
    for (name, value) in &options {
        text::require_intact(value, &format!("option \"{name}\""));
    }
    let is_superuser = roles::is_superuser(roles::current_user());
    let mut checked = definition::validate(format::all(), scope, &options, is_superuser);
    if scope == Scope::Table {
        rights::require_of_namer(
            definition::needed_roles(&options, None),
            roles::current_user(),
        );
        if settings::is_restoring() {
            checked = checked.or_else(|error| definition::excuse_restored(&options, error));
        }
    }
    let notices = checked.or_raise();
    if scope == Scope::Table
        && InlineKeys::find(&options)
            .or_raise()
            .is_some_and(|keys| keys.is_exposed())
    {
        keys::require_trigger();
    }
    notices.iter().for_each(notify);
}
