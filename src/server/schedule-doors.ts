import { needsToSend } from "../access/need.js";
import { ScheduleService } from "../gen/hopmq/v1/schedule_pb.js";
import type { AddScheduleRequest } from "../gen/hopmq/v1/schedule_pb.js";
import { parseAddress } from "../model/address.js";
import { demand } from "../model/errors.js";
import { parseName } from "../model/names.js";
import { quote } from "../model/text.js";
import type { Door } from "../transport/network.js";
import type { AdminDoor } from "./admin-door.js";
import { administer, LOOK } from "./rule.js";

const ADD = administer<AddScheduleRequest>(
  ({ schedule }) => `add the schedule ${quote(schedule?.name ?? "")} for ${quote(schedule?.to ?? "")}`,
  ({ schedule }, _caller, { plan }) => (schedule ? needsToSend(parseAddress(schedule.to), plan.node) : []),
);

export function scheduleDoors(door: AdminDoor): Door[] {
  const { method } = ScheduleService;
  return [
    door(method.addSchedule, ADD, async ({ schedules, context }, { schedule }) => {
      demand(schedule !== undefined, "a request lacks its schedule");
      const added = schedules.add(schedule);
      await context.committer.committed();
      return added;
    }),
    door(
      method.removeSchedule,
      administer(({ name }) => `remove the schedule ${quote(name)}`),
      async ({ schedules, context }, { name }) => {
        schedules.remove(parseName(name, "schedule"));
        await context.committer.committed();
        return {};
      },
    ),
    door(method.listSchedules, LOOK, ({ schedules }) => ({ schedules: schedules.list() })),
  ];
}
