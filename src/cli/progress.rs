//! Progress of a long run: a bar on a terminal, and a line now and then where standard error goes to a log.

use std::io::IsTerminal;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, WeakProgressBar};

use super::files;
use super::settings::progress_bar;

/// Often enough to show that a run is alive, and seldom enough that a short run says nothing.
const INTERVAL: Duration = Duration::from_secs(30);

/// Reports on its latest bar until it is dropped.
pub struct Progress(Sender<(String, WeakProgressBar)>);

impl Progress {
    pub fn start() -> Progress {
        let is_logged = !std::io::stderr().is_terminal();
        Progress::reporting(INTERVAL, move |line| {
            if is_logged {
                files::say(line)
            }
        })
    }

    fn reporting(interval: Duration, report: impl Fn(String) + Send + 'static) -> Progress {
        let (sender, bars) = channel::<(String, WeakProgressBar)>();
        std::thread::spawn(move || {
            let (mut latest, mut since) = (None, Instant::now());
            loop {
                match bars.recv_timeout(interval.saturating_sub(since.elapsed())) {
                    Ok(bar) => latest = Some(bar),
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => {
                        since = Instant::now();
                        if let Some((unit, bar)) = latest.as_ref().and_then(|(unit, bar)| Some((unit, bar.upgrade()?)))
                        {
                            report(format!("{} of {} {unit}", bar.position(), bar.length().unwrap_or(0)));
                        }
                    }
                }
            }
        });
        Progress(sender)
    }

    pub fn bar(&self, unit: &str, length: usize) -> ProgressBar {
        let bar = progress_bar(unit, length);
        let _ = self.0.send((unit.into(), bar.downgrade()));
        bar
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_bar_is_reported() {
        let (log, lines) = channel();
        let progress = Progress::reporting(Duration::from_millis(1), move |line| _ = log.send(line));
        let (_first, second) = (progress.bar("inputs", 2), progress.bar("fragments", 7));
        second.inc(3);
        assert!(lines.iter().take(10_000).any(|line| line == "3 of 7 fragments"));
    }
}
