//! Where tensors live. Unless a program chooses a device before its first tensor, that is the CPU with evia's kernels.
//!
//! On a chosen device, networks, likelihoods, samplers and their noise are all Burn operations. Weights are updated and
//! saved in main memory, so a model does not know where it was trained.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use burn::tensor::Device;

use crate::{Error, Result, require};

static CHOSEN: OnceLock<Device> = OnceLock::new();
static READ_BACKS: AtomicUsize = AtomicUsize::new(0);

/// Puts every later tensor of this process on `device`.
pub fn choose(device: Device) -> Result<()> {
    let chosen = CHOSEN.get_or_init(|| device.clone());
    require(*chosen == device, "this process has another device already. Start a new one")
}

/// Whether work runs on a chosen device, and not on the kernels.
pub fn is_chosen() -> bool {
    CHOSEN.get().is_some()
}

/// The device on which tensors are made.
pub fn current() -> Device {
    CHOSEN.get().cloned().unwrap_or_else(Device::flex)
}

/// How often this process has waited for a tensor's values from a chosen device.
pub fn synchronisations() -> usize {
    READ_BACKS.load(Ordering::Relaxed)
}

pub(crate) fn count_read_back() {
    if is_chosen() {
        READ_BACKS.fetch_add(1, Ordering::Relaxed);
    }
}

/// The machine's best GPU, through Metal on macOS and Vulkan elsewhere.
///
/// A software-emulated GPU is far slower than the kernels, so it counts only under `EVIA_GPU=software`.
#[cfg(feature = "gpu")]
pub fn gpu() -> Result<Device> {
    use burn::tensor::{DeviceKind, DeviceType};

    let (api, open): (_, fn(DeviceKind) -> Device) = if cfg!(target_os = "macos") {
        (DeviceType::Metal, Device::metal)
    } else {
        (DeviceType::Vulkan, Device::vulkan)
    };
    let mut kinds = vec![DeviceKind::DiscreteGpu(0), DeviceKind::IntegratedGpu(0), DeviceKind::VirtualGpu(0)];
    kinds.extend(std::env::var("EVIA_GPU").is_ok_and(|value| value == "software").then_some(DeviceKind::Cpu));
    let found = Device::enumerate(api.clone());
    kinds.into_iter().map(open).find(|device| found.contains(device)).ok_or_else(|| {
        Error::Setting(format!("no usable GPU was found through {api:?}. Install its driver, or use ⟨device cpu⟩"))
    })
}

/// Fails, since this build lacks the feature `gpu`.
#[cfg(not(feature = "gpu"))]
pub fn gpu() -> Result<Device> {
    let problem = "this build of evia has no GPU support. Install it with the feature `gpu`, or use ⟨device cpu⟩";
    Err(Error::Setting(problem.into()))
}
