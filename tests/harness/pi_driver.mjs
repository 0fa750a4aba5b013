// pi's RPC has no command for moving in the session tree.
export default (pi) =>
  pi.registerCommand("go", { handler: (id, ctx) => ctx.navigateTree(id, { summarize: false }) });
