//! What Salt prints besides its answer.

const LOG_LEVELS: [&str; 3] = ["[WARNING ", "[INFO ", "[DEBUG "];

/// Removes colour codes, and the warnings of Salt and Python above the answer. Line numbers stay.
///
/// An error, or gcloud's warning of a missing zone, stays and gets the whole input refused.
pub fn remove_noise(mut text: String) -> String {
    if text.contains('\x1b') {
        text = anstream::adapter::strip_str(&text).to_string();
    }
    let (mut lines, mut bytes, mut after_python_warning) = (0, 0, false);
    for line in text.split_inclusive('\n') {
        // Python shows the line of code that caused a warning, indented, below the warning.
        let is_code = after_python_warning && line.starts_with("  ");
        after_python_warning = line.contains(".py:") && line.contains("Warning: ");
        let is_warning = after_python_warning && !line.starts_with(['{', '[']);
        let is_logged = LOG_LEVELS.iter().any(|level| line.starts_with(level));
        if !(is_code || is_warning || is_logged || line.trim().is_empty()) {
            break;
        }
        lines += 1;
        bytes += line.len();
    }
    text.replace_range(..bytes, &"\n".repeat(lines));
    text
}
