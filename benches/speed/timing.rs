//! Starting processes, and measuring them.

use std::process::{Command, Stdio};
use std::time::Instant;

pub const IDALLOC: &str = env!("CARGO_BIN_EXE_idalloc");

/// Makes the command for one round.
pub type Rival<'a> = &'a dyn Fn(usize) -> Command;

/// Cargo's library path would slow down every program's start, so the environment is cleared.
pub fn command(program: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(locate(program));
    command.args(arguments).env_clear().stdin(Stdio::null()).stdout(Stdio::null());
    command
}

/// The system's own program where there is one, and not a version manager's shim.
fn locate(program: &str) -> std::path::PathBuf {
    let path = format!("/usr/bin:{}", std::env::var("PATH").unwrap());
    let found = std::env::split_paths(&path)
        .map(|directory| directory.join(program))
        .find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("the benchmark needs {program}"))
}

pub fn idalloc(line: &str) -> Command {
    command(IDALLOC, &line.split(' ').collect::<Vec<_>>())
}

/// Milliseconds from start to exit.
pub fn time(mut command: Command) -> f64 {
    let started = Instant::now();
    let status = command.status().unwrap();
    let elapsed = started.elapsed();
    assert!(status.success(), "{command:?}: {status}");
    elapsed.as_secs_f64() * 1000.0
}

pub fn quantile(times: &mut [f64], share: f64) -> f64 {
    times.sort_by(f64::total_cmp);
    times[((times.len() - 1) as f64 * share).round() as usize]
}

/// Each rival's median. Every round runs them all, in a new order, so that they share the noise.
pub fn medians<const N: usize>(rounds: usize, rivals: [Rival; N]) -> [f64; N] {
    let mut times = [(); N].map(|()| Vec::new());
    let mut order = Vec::from_iter(0..N);
    for round in 0..rounds {
        fastrand::shuffle(&mut order);
        order.iter().for_each(|&index| times[index].push(time(rivals[index](round))));
    }
    times.map(|mut times| quantile(&mut times, 0.5))
}

/// Peak resident memory in MB, and milliseconds.
pub fn peak(line: &str) -> (f64, f64) {
    let mut measured = command("time", &["-f", "%M", "-o", "peak", IDALLOC]);
    measured.args(line.split(' ')).stderr(Stdio::null());
    let elapsed = time(measured);
    let kibibytes: f64 = std::fs::read_to_string("peak").unwrap().trim().parse().unwrap();
    (kibibytes * 1024.0 / 1e6, elapsed)
}

pub fn verdict(what: &str, value: f64, goal: f64) {
    let word = if value <= goal { "met" } else { "MISSED" };
    println!("{what:<58} {value:>7.2}   goal {goal:<5} {word}");
}
