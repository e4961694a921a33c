// Prints the first rows that are inserted, then stops. Arguments: port, user, password.
import ZongJi from "@vlasky/zongji";

const [port, user, password] = process.argv.slice(1);
const zongji = new ZongJi({ host: "127.0.0.1", port: Number(port), user, password });
zongji.on("ready", () => console.log("ready"));
zongji.on("error", (error) => {
  console.error(error);
  process.exit(1);
});
zongji.on("binlog", (event) => {
  if (event.getEventName() === "writerows") {
    console.log(JSON.stringify(event.rows));
    zongji.stop();
  }
});
zongji.start({ startAtEnd: true, includeEvents: ["tablemap", "writerows"] });
