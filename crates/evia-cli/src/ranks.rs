//! Running as one of several MPI ranks.

use std::ffi::OsString;

use evia::distributed::{self, Link};
use evia::{Error, Result};
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};

/// MPI counts in 32 bits.
const MAX_MESSAGE: usize = 1 << 28;
/// The environment variables that Open MPI's mpirun, and Slurm's srun under PMIx or PMI, set for a rank.
const LAUNCHERS: [&str; 3] = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"];

struct World;

impl Link for World {
    fn sum(&self, values: &mut [f32]) {
        let own = values.to_vec();
        SimpleCommunicator::world().all_reduce_into(&own[..], values, SystemOperation::sum());
    }

    fn gather(&self, message: &[u8]) -> Vec<Vec<u8>> {
        let world = SimpleCommunicator::world();
        let mut lengths = vec![0; distributed::size()];
        world.all_gather_into(&message.len(), &mut lengths[..]);
        let from = |(rank, length): (usize, usize)| {
            let mut theirs = if rank == distributed::rank() { message.to_vec() } else { vec![0; length] };
            theirs.chunks_mut(MAX_MESSAGE).for_each(|piece| world.process_at_rank(rank as i32).broadcast_into(piece));
            theirs
        };
        lengths.into_iter().enumerate().map(from).collect()
    }
}

/// Runs `job` under MPI if a launcher started this process, and otherwise alone.
pub fn with_mpi(arguments: &[OsString], job: impl FnOnce() -> Result<()>) -> Result<()> {
    if LAUNCHERS.iter().all(|name| std::env::var_os(name).is_none()) {
        return job();
    }
    let started = mpi::initialize_with_threading(Threading::Serialized).filter(|it| it.1 >= Threading::Serialized);
    let (universe, _) =
        started.ok_or_else(|| Error::Setting("MPI cannot be used from threads. Use Open MPI".into()))?;
    distributed::join(universe.world().rank() as usize, universe.world().size() as usize, Box::new(World));
    let outcome = distributed::require_same("command", &&arguments[1..]).and_then(|()| job());
    if outcome.is_err() {
        // Finalising would wait for the others, who are waiting for this rank. Leaving without it ends them all.
        std::mem::forget(universe);
    }
    outcome
}
