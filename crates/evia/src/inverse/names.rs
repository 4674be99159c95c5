//! Pairs the columns of one input with the rows or columns of the operator, by name if both have names.

use std::collections::HashSet;

use evia_data::table::{find_names, list_first_few};

/// How a table's columns go with the operator's sensors or latents.
pub(super) enum Pairing {
    /// They are in the same order, or one side has no names.
    InOrder,
    /// Both sides have names, but none in common.
    Unrelated,
    /// The column for each of the operator's.
    Moved(Vec<usize>),
}

/// Whether names say anything. Those that count from 0 are pandas' default.
fn are_given(names: &[String]) -> bool {
    names.iter().zip(0..).any(|(name, at)| *name != at.to_string())
}

/// Pairs `names` with the best of the operator's `labellings`. Names that only half agree are refused.
pub(super) fn pair(names: &[String], labellings: &[Vec<String>]) -> Result<Pairing, String> {
    let own: HashSet<&String> = names.iter().collect();
    let compared = labellings.iter().filter(|it| it.len() == names.len()).map(|wanted| {
        let places = find_names(wanted, names);
        let shared = wanted.iter().zip(&places).filter(|(name, place)| place.is_some() || own.contains(name)).count();
        ((places.iter().flatten().count(), shared, are_given(wanted)), wanted, places)
    });
    let Some(((found, shared, _), wanted, places)) = compared.max_by_key(|it| it.0) else {
        return Ok(Pairing::InOrder);
    };
    // A name that the operator repeats cannot say which of its rows is meant.
    let is_in_place =
        |at: usize| places[at].map_or(wanted[at] == names[at] || !own.contains(&wanted[at]), |it| it == at);
    let is_renamed_repeat = |at: usize| places[at].is_none() && names[at].starts_with(&wanted[at]);
    let is_in_order = (0..names.len()).all(|at| is_in_place(at) || is_renamed_repeat(at));
    match () {
        _ if found == names.len() && !is_in_order => Ok(Pairing::Moved(places.into_iter().flatten().collect())),
        _ if !are_given(names) || !are_given(wanted) => Ok(Pairing::InOrder),
        _ if shared == 0 => Ok(Pairing::Unrelated),
        _ if is_in_order => Ok(Pairing::InOrder),
        _ => {
            let unpaired = wanted.iter().zip(&places).filter(|(_, place)| place.is_none()).map(|(name, _)| name);
            Err(format!(
                "its names are in another order than the operator's, and nothing pairs with just one {}. Give both \
                 the same names, once each",
                list_first_few(unpaired)
            ))
        }
    }
}
