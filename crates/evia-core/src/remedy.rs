//! Messages name options and tasks in a neutral form, such as `⟨na -200⟩`, which each front end rewords.

/// The names that may stand in angle brackets. Any other text in them is the user's own.
pub const OPTIONS: &str = "batch_size crop decimal device fill force header ignore impute info inpaint kind mask \
    method minutes na noise preset regress resume rule sd_out separator set sheet size solve steps target train";

/// Replaces each option in a message by what `word` makes of its name and its value, which may be empty.
pub fn reword(message: &str, word: impl Fn(&str, &str) -> String) -> String {
    let mut pieces = message.split('⟨');
    let mut worded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (inside, after) = piece.split_once('⟩').unwrap_or_default();
        let (name, value) = inside.split_once(' ').unwrap_or((inside, ""));
        match OPTIONS.split(' ').any(|known| known == name) {
            true => worded.extend([&word(name, value), after]),
            false => worded.extend(["⟨", piece]),
        }
    }
    worded
}
