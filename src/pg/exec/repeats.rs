//! Whether the executor may run a scan more than once.

use std::ffi::c_int;

use pgrx::pg_sys::{self, NodeTag, Plan};

use super::list;

/// False only where no node above it, and no cursor, can ask for its rows again.
///
/// # Safety
/// `node` must have its plan and its executor.
pub(in crate::pg) unsafe fn may_repeat(node: &pg_sys::PlanState) -> bool {
    let rewinds = (pg_sys::EXEC_FLAG_REWIND | pg_sys::EXEC_FLAG_BACKWARD) as c_int;
    // SAFETY: an executor has its statement, whose nodes each have the type that their tag says.
    unsafe {
        let executor = &*node.state;
        let mut once = vec![(*executor.es_plannedstmt).planTree];
        while let Some(plan) = once.pop() {
            if plan == node.plan {
                return executor.es_top_eflags & rewinds != 0;
            }
            let Some(above) = plan.as_ref() else { continue };
            match above.type_ {
                NodeTag::T_Append => once.extend(list::members::<Plan>(
                    (*plan.cast::<pg_sys::Append>()).appendplans,
                )),
                NodeTag::T_SubqueryScan => {
                    once.push((*plan.cast::<pg_sys::SubqueryScan>()).subplan)
                }
                NodeTag::T_HashJoin | NodeTag::T_MergeJoin => {
                    once.extend([above.lefttree, above.righttree])
                }
                NodeTag::T_CustomScan => {}
                _ => once.push(above.lefttree),
            }
        }
        true
    }
}
